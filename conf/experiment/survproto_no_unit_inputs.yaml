# @package _global_
# Ablation: patients keep their lengths.
defaults:
  - survproto

name: survproto_no_unit_inputs
model:
  encoder: {unit_inputs: false}
