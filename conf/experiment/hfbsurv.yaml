# @package _global_
defaults:
  - override /model/encoder: layered
  - override /model/fusion: hierarchical
  - override /model/head: layered
  - override /model/objectives: [cox, sparsity]

name: hfbsurv
trainer:
  epochs: {heldout: 100, paper: 100}
  batch_size: null
model:
  preprocessing: {max_features: 80, max_features_by_view: {mirna: 80}}
  encoder:
    layers: [50, tanh, 50, tanh]
  head:
    layers: [norm, 256, tanh, 0.3, 64, tanh, 0.3, 1]
    bound: 3.0
  objectives:
    cox: {per_event: true}
    sparsity: {weight: 3.0e-3}
  optimizer: {lr: 1.2e-4, weight_decay: 1.0e-6}
