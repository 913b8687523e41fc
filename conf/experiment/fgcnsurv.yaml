# @package _global_
defaults:
  - override /model/encoder: layered
  - override /model/fusion: graph
  - override /model/head: layered
  - override /model/objectives: [cox]

name: fgcnsurv
trainer:
  epochs: {heldout: 101, paper: 101}
  batch_size: null
  stopping: split
model:
  preprocessing: {max_features: 6000, max_features_by_view: {mirna: 600}}
  encoder:
    layers: [50, tanh, norm, highway, highway, highway]
  head:
    layers: [norm, 0.3, 60, tanh, 30, sigmoid, 1]
  optimizer: {lr: 2.0e-4, weight_decay: 5.0e-4}
