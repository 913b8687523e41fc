# @package _global_
# Crossing: prototypes with SLCGF's fusion.
defaults:
  - pclsurv
  - override /model/fusion: attention

name: pclsurv_attention
