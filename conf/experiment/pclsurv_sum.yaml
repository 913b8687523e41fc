# @package _global_
# Ablation: a sum for the bilinear fusion.
defaults:
  - pclsurv
  - override /model/fusion: sum

name: pclsurv_sum
