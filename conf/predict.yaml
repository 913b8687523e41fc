defaults:
  - _command
  - _self_
  - analysis: standard
  - dataset: folder

model: ???  # the model folder of a run
allow: []  # packages whose plugins the model may load
report: true
