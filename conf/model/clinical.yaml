defaults:
  - _estimator
  - _self_

_target_: survproto.models.ridge.ClinicalCox
clinical_penalty: 5.0
