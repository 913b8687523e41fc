defaults:
  - _estimator
  - _self_

_target_: survproto.models.ridge.RidgeCox
penalty: 1.0
clinical_penalty: 5.0
preprocessing:
  scale: rank
