# @package _global_
# Ablation: concatenation for the attention.
defaults:
  - slcgf
  - override /model/fusion: concatenation

name: slcgf_concatenation
