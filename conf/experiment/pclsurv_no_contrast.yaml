# @package _global_
# Ablation: no sample contrast.
defaults:
  - pclsurv
  - override /model/objectives: [cox, reconstruction, prototypes]

name: pclsurv_no_contrast
