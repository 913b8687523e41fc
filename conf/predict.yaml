defaults:
  - _command
  - _self_
  - analysis: standard
  - dataset: folder

saved_model: null  # given as model=RUN/model
allow: []  # packages whose plugins the model may load
report: true
