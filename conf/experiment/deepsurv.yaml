# @package _global_
defaults:
  - override /model/encoder: layered
  - override /model/fusion: sum
  - override /model/head: layered
  - override /model/objectives: [cox]

name: deepsurv
trainer:
  epochs: {heldout: 20, paper: 100}
model:
  optimizer: {lr: 1.0e-3, weight_decay: 1.0e-4}
