# @package _global_
# Ablation: the omics' weight stays at its prior.
defaults:
  - survproto

name: survproto_no_stacking
model:
  head: {slope_penalty: 1.0e+5}
