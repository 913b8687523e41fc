# @package _global_
# Crossing: the contrastive targets are the online codes, without gradient.
defaults:
  - slcgf

name: slcgf_no_ema
model:
  # With no moving average to read, the fusion reads the online codes.
  encoder: {momentum: null, branch: online}
