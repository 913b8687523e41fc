# @package _global_
# Ablation: rarely detected features keep their full weight.
defaults:
  - survproto

name: survproto_no_damping
model:
  preprocessing: {damp_ties: false}
