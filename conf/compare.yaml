defaults:
  - _command
  - _self_

runs: ???  # a folder with runs anywhere below it
reference: null  # the experiment that the others are tested against; by default ours, else a paper's
