# @package _global_
# Ablation: no inter-view term.
defaults:
  - slcgf
  - override /model/objectives: [cox, intra_view]

name: slcgf_no_inter
