defaults:
  - _command
  - _self_
  - analysis: null  # by default, the run's own

run: ???  # a run folder

hydra:
  run:
    dir: .
