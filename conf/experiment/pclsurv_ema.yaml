# @package _global_
# Crossing: the fusion and the prototypes read EMA targets.
defaults:
  - pclsurv

name: pclsurv_ema
model:
  encoder: {momentum: 0.98, branch: target}
