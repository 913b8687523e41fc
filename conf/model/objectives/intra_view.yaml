intra_view:
  _target_: survproto.nn.IntraViewContrast
  _partial_: true
  weight: 1.0
  temperature: 0.5
  affinity: heat  # or cosine, or euclidean
  bandwidth: 0.9
  steps: 4
  alpha: 0.5
  divide_by_batch: true
