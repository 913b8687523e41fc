# @package _global_
# Ablation: no decoders.
defaults:
  - pclsurv
  - override /model/objectives: [cox, sample_contrast, prototypes]

name: pclsurv_no_reconstruction
