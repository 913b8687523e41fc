bin_likelihood:
  _target_: survproto.nn.baselines.BinLikelihood
  _partial_: true
  weight: 0.2
