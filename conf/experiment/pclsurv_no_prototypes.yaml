# @package _global_
# Ablation: no prototypes.
defaults:
  - pclsurv
  - override /model/objectives: [cox, reconstruction, sample_contrast]

name: pclsurv_no_prototypes
