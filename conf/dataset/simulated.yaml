_target_: survproto.data.simulated.simulate
name: simulated
views: null
covariates: []
complete: true
cancer: null
auxiliary: []
n_patients: 300
n_features: {mrna: 300, mirna: 100, cnv: 100, methylation: 100}
n_subtypes: 3
signal: 1.0
missing: 0.0
seed: 0
