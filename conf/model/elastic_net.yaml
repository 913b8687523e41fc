defaults:
  - _estimator
  - _self_

_target_: survproto.models.elastic_net.ElasticNetCox
# Shares of the least penalty that leaves out all omics.
penalties: [0.9, 0.75, 0.6, 0.5, 0.4, 0.3, 0.22, 0.15, 0.1]
l1_ratio: 0.5
clinical_share: 0.05
folds: 5
