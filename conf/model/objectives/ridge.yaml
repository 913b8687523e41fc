ridge:
  _target_: survproto.nn.RidgePenalty
  _partial_: true
  weight: 0.35
