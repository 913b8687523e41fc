# @package _global_
# Ablation: the identity for the random walk's soft labels.
defaults:
  - slcgf

name: slcgf_hard_labels
model:
  objectives:
    intra_view: {alpha: 1.0}
