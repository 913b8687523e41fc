# @package _global_
defaults:
  - override /model/encoder: layered
  - override /model/fusion: central
  - override /model/head: two_phase
  - override /model/objectives: [cox, reconstruction, central]

name: customics
trainer:
  epochs: {heldout: 20, paper: 20}
  batch_size: 32
model:
  encoder:
    layers: [512, norm, 0.2, leaky, 256, norm, leaky, 128]
    decoder: [256, norm, 0.2, leaky, 512, norm, leaky]
  optimizer: {lr: 1.0e-3, weight_decay: 0.0}
