# @package _global_
# Ablation: logs and arcsinh for the normal scores.
defaults:
  - survproto

name: survproto_no_ranks
model:
  preprocessing: {scale: auto}
