# @package _global_
# PCLSurv for a single view. Its bilinear fusion and its sample contrast both join pairs of views.
defaults:
  - pclsurv
  - override /model/fusion: sum
  - override /model/objectives: [cox, reconstruction, prototypes]

name: pclsurv_one_view
