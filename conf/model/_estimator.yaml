seed: ${seed}
prior: ${prior}
prior_without: ${prior_without}
cancer: ${dataset.cancer}
calibration_folds: 2  # extra fits inside the training patients; 0 for no survival curves
preprocessing:
  _target_: survproto.preprocessing.Preprocessing
  scale: auto  # or rank, linear, heavy-tailed, compact
  normalise: true  # each sample for its depth or level, in the views that call for it
  max_features: 2000
  max_features_by_view:
    mirna: null
