# @package _global_
# Gradient boosting of the Cox loss, as an example of a scikit-survival estimator.
defaults:
  - override /model: scikit_survival

name: boosting
model:
  estimator:
    _target_: sksurv.ensemble.GradientBoostingSurvivalAnalysis
    n_estimators: 100
    learning_rate: 0.1
    max_depth: 2
    max_features: sqrt
    min_samples_leaf: 10
    subsample: 0.7
