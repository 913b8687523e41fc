_target_: survproto.nn.StackedHead
_partial_: true
prior_slope: 0.3
slope_penalty: 100.0
bend: true
