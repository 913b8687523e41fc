_target_: survproto.nn.baselines.GraphFusion
_partial_: true
n_outputs: 10
rank: 5
n_neighbours: 9
bandwidth: 0.3
