# @package _global_
defaults:
  - override /model/encoder: common_private
  - override /model/fusion: gated_tensor
  - override /model/head: layered
  - override /model/objectives: [cox, sparsity, adversarial, reconstruction, orthogonality]

name: camr
trainer:
  epochs: {heldout: 80, paper: 80}
  batch_size: null
model:
  preprocessing: {max_features: 80, max_features_by_view: {mirna: 80}}
  head:
    layers: [900, relu, 0.1, 512, relu, 0.1, 64, relu, 0.1, 15, relu, 0.1, 1]
    bound: 4.0
  objectives:
    cox: {per_event: true}
    reconstruction: {weight: 0.8}
  optimizer: {lr: 4.0e-4, weight_decay: 1.0e-6}
  scheduler:
    _target_: torch.optim.lr_scheduler.LinearLR
    _partial_: true
    start_factor: 1.0
    end_factor: 0.0
    total_iters: ${trainer.max_epochs}
