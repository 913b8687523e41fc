sparsity:
  _target_: survproto.nn.baselines.Sparsity
  _partial_: true
  weight: 2.0e-6
