_target_: survproto.nn.baselines.CommonPrivateEncoder
_partial_: true
common: [320, relu, 128, relu, 60, relu]
private: [256, relu, 128, relu, 60, relu]
