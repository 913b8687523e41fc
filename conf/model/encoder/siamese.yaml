_target_: survproto.nn.PerceptronEncoder
_partial_: true
widths: [1000, 1000, 500, 32]
batch_norm: true
dropout: [0.2, 0.2]
unit_inputs: true
momentum: 0.98
branch: target  # what the fusion reads; online lets the survival loss reach the encoders
project: true
projector_width: 128
