# @package _global_
# Ablation: features are not weighted by what they share.
defaults:
  - survproto

name: survproto_no_sharing
model:
  encoder: {sharing: 0.0}
