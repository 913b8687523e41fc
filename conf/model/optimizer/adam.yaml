_target_: torch.optim.Adam
_partial_: true
lr: 2.0e-3
weight_decay: 5.0e-4
fused: true
