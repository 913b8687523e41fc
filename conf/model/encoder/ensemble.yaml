_target_: survproto.nn.LinearEnsemble
_partial_: true
n_members: 9  # eight folds, and one for auxiliary cohorts
sharing: 0.0
unit_inputs: false
