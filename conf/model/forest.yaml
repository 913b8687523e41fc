defaults:
  - _estimator
  - _self_

_target_: survproto.models.forest.SurvivalForest
n_trees: 200
min_leaf: 15
n_bins: 32
