cox:
  _target_: survproto.nn.Cox
  _partial_: true
  weight: 1.0
  ties: efron
  per_event: false
