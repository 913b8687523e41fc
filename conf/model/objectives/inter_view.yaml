# The soft-label settings follow the intra-view term's, where there is one.
inter_view:
  _target_: survproto.nn.InterViewContrast
  _partial_: true
  weight: 1.0
  temperature: ${oc.select:..intra_view.temperature,0.5}
  affinity: ${oc.select:..intra_view.affinity,heat}
  bandwidth: ${oc.select:..intra_view.bandwidth,0.9}
  steps: ${oc.select:..intra_view.steps,4}
  alpha: ${oc.select:..intra_view.alpha,0.5}
  divide_by_batch: true
  separate_labels: false
