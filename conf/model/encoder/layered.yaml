_target_: survproto.nn.baselines.LayeredEncoder
_partial_: true
# A whole number is an affine layer's width, and a fraction is a dropout rate.
layers: [64]
decoder: []
