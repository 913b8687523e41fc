defaults:
  - _command
  - _self_

runs: ???  # a folder with runs anywhere below it
