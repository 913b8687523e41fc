orthogonality:
  _target_: survproto.nn.baselines.Orthogonality
  _partial_: true
  weight: 0.05
