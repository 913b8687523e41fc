_target_: survproto.nn.SumFusion
_partial_: true
