defaults:
  - _command
  - _self_
  - analysis: standard
  - dataset: simulated

hydra:
  run:
    dir: .
