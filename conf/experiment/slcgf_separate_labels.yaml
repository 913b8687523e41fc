# @package _global_
# Ablation: the inter-view term has soft labels of its own.
defaults:
  - slcgf

name: slcgf_separate_labels
model:
  objectives:
    inter_view: {separate_labels: true}
