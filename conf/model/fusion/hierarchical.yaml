_target_: survproto.nn.baselines.HierarchicalFusion
_partial_: true
n_outputs: 20
rank: 20
dropout: 0.1
