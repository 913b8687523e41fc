defaults:
  - _command
  - analysis: standard
  - dataset: folder
  - _self_

saved_model: null  # given as model=RUN/model
reference: null  # a folder of samples from the new patients' platform, to adapt the model to
refit_baseline: false  # whether the reference's outcomes give the baseline hazard
accept_shift: false  # true scores omics that look shifted, for patients who truly differ
explain: null  # whether to write explanations.csv; null does where that is quick
allow: []  # packages whose plugins the model may load
report: true
dataset:
  covariates: null  # null is the model's own; [] scores from the omics alone
