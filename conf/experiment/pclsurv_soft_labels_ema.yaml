# @package _global_
# Crossing: SLCGF's soft labels for the prototypes, with EMA targets.
defaults:
  - pclsurv
  - override /model/objectives: [cox, reconstruction, sample_contrast, intra_view, inter_view]

name: pclsurv_soft_labels_ema
model:
  encoder: {momentum: 0.98}
