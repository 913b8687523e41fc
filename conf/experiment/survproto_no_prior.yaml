# @package _global_
# Ablation: nothing is taken from other cancers.
defaults:
  - survproto

name: survproto_no_prior
prior: null
