# @package _global_
defaults:
  - override /model/encoder: layered
  - override /model/fusion: sum
  - override /model/head: time_bins
  - override /model/objectives: [bin_likelihood, bin_ranking]

name: deephit
trainer:
  epochs: {heldout: 20, paper: 100}
model:
  optimizer: {lr: 1.0e-3, weight_decay: 1.0e-4}
