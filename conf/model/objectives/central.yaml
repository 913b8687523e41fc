central:
  _target_: survproto.nn.baselines.CentralLoss
  _partial_: true
  weight: 1.0
  beta: 1.0
