# @package _global_
# Crossing: soft labels with PCLSurv's fusion.
defaults:
  - slcgf
  - override /model/fusion: bilinear

name: slcgf_bilinear
