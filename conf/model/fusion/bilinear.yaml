_target_: survproto.nn.BilinearFusion
_partial_: true
n_outputs: 10
rank: 5
dropout: 0.0
