_target_: survproto.nn.StackedHead
_partial_: true
prior_slope: 0.3
auxiliary_slope: 0.1
slope_penalty: 100.0
bend: false  # true gives each covariate a second slope above its mean
