_target_: survproto.nn.baselines.TwoPhaseHead
_partial_: true
layers: [64, norm, selu, 0.2, 32, norm, selu, 0.2, 1, norm, selu]
bound: null
