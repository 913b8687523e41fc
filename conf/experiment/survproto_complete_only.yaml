# @package _global_
# Ablation: no training on patients who lack a view.
defaults:
  - survproto

name: survproto_complete_only
dataset:
  complete: true
