seed: ${seed}
calibration_folds: 2  # extra fits inside the training patients; 0 for no survival curves
preprocessing:
  _target_: survproto.preprocessing.Preprocessing
  scale: auto  # or rank, linear, heavy-tailed, compact
  max_features: 2000
  max_features_by_view:
    mirna: null
