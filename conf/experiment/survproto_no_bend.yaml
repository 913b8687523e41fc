# @package _global_
# Ablation: covariates are linear.
defaults:
  - survproto

name: survproto_no_bend
model:
  head: {bend: false}
