# @package _global_
defaults:
  - override /model/encoder: siamese
  - override /model/fusion: attention
  - override /model/objectives: [cox, intra_view, inter_view]

name: slcgf
trainer:
  epochs: {heldout: 10, paper: 300}
model:
  optimizer: {lr: 2.0e-3, weight_decay: 1.0e-4}
