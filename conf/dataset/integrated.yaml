defaults: [_files, _self_]
name: integrated
cohorts: [breast, colon, kidney, liver, lung, melanoma] # kirp stays out, as the external test
stratified: false # true keeps risk sets within each cohort; the papers pool them
