defaults:
  - _command
  - _self_
  - analysis: null  # by default, the run's own

run: ???  # a run folder
gene_sets: null  # a GMT file, for pathway enrichment

hydra:
  run:
    dir: .
