# @package _global_
# Ablation: no intra-view term.
defaults:
  - slcgf
  - override /model/objectives: [cox, inter_view]

name: slcgf_no_intra
