_target_: survproto.nn.baselines.GatedTensorFusion
_partial_: true
rank: 16
dropout: 0.1
decoder: [256, relu]
