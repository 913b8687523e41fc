_target_: survproto.nn.baselines.TimeBinHead
_partial_: true
layers: [norm, relu, 0.3, 32, norm, relu, 0.3]
n_bins: 10
