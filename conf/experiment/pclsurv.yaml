# @package _global_
defaults:
  - override /model/encoder: autoencoder
  - override /model/fusion: bilinear
  - override /model/objectives: [cox, reconstruction, sample_contrast, prototypes]

name: pclsurv
trainer:
  epochs: {heldout: 12, paper: 200}
model:
  head: {batch_norm: true}
  optimizer: {lr: 2.0e-3, weight_decay: 5.0e-4}
