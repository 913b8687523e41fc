# @package _global_
# Crossing: SLCGF's soft labels for the prototypes, without EMA.
defaults:
  - pclsurv
  - override /model/objectives: [cox, reconstruction, sample_contrast, intra_view, inter_view]

name: pclsurv_soft_labels
