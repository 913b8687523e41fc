# Any estimator of scikit-survival. An experiment names it under model.estimator.
defaults:
  - _estimator
  - _self_

_target_: survproto.models.classical.scikit_survival.ScikitSurvival
estimator:
  _target_: ???
