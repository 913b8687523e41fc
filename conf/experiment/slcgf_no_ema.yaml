# @package _global_
# Crossing: the targets are the detached online codes.
defaults:
  - slcgf

name: slcgf_no_ema
model:
  encoder: {momentum: null}
