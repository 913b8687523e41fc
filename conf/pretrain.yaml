defaults:
  - train
  - _self_
  - override dataset: folder

name: null  # +experiment=NAME also trains that network
cohorts: ???  # folders, folders of folders, or named data sets; a folder's name is its cancer's
further_endpoints: []  # each is a set of dataset settings, such as {time_column: PFI.time}
dataset:
  path: null
  views: [mrna, mirna]
  covariates: standard
  complete: false

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}-prior
