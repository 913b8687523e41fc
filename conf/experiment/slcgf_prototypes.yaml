# @package _global_
# Crossing: PCLSurv's prototypes for the soft labels.
defaults:
  - slcgf
  - override /model/objectives: [cox, prototypes]

name: slcgf_prototypes
model:
  encoder: {branch: online, momentum: null}  # nothing else would train the encoders
