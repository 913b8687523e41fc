# @package _global_
defaults:
  - override /model/encoder: ensemble
  - override /model/fusion: sum
  - override /model/head: stacked
  - override /model/objectives: [cox, ridge]
  - override /model/optimizer: lbfgs

name: survproto
prior: tcga
dataset:
  covariates: standard
  complete: false
trainer:
  epochs: {heldout: 4, paper: 4}
  batch_size: null
model:
  preprocessing: {scale: rank, max_features: 5000}
