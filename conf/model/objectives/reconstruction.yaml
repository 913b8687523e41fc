reconstruction:
  _target_: survproto.nn.Reconstruction
  _partial_: true
  weight: 1.0
