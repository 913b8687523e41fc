_target_: survproto.nn.Concatenation
_partial_: true
normalise: true
