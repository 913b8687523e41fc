bin_ranking:
  _target_: survproto.nn.baselines.BinRanking
  _partial_: true
  weight: 0.8
  sigma: 0.1
