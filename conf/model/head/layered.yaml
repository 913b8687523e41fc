_target_: survproto.nn.baselines.LayeredHead
_partial_: true
# A whole number is an affine layer's width, and a fraction is a dropout rate.
layers: [norm, relu, 0.3, 32, norm, relu, 0.3, 1]
bound: null
