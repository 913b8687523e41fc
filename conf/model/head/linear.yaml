_target_: survproto.nn.RiskHead
_partial_: true
widths: []
dropout: []
batch_norm: false
