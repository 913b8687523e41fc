defaults:
  - ridge
  - _self_

_target_: survproto.models.classical.signature.Signature
n_features: 20  # the most, over all views
shrinkage: 0.5
