defaults:
  - _command
  - _self_
  - analysis: standard
  - dataset: simulated
  - model: neural

name: custom
protocol: heldout  # or paper: all epochs, best on the test fold, labelled optimistic
prior: null  # what training starts from: tcga, or what pretrain wrote
prior_without: []  # its cancers to leave out, such as one that the model is to be validated on
seed: 0  # of the model; cv.seed draws the folds

cv:
  folds: 5
  repeats: 1
  inner_folds: null  # scores from inside each training fold, for choosing among settings
  seed: 0
  fixed: true  # use the cohort's folds.csv, if it has one
  groups: null  # a clinical column, or site: patients who share its value stay in one fold

trainer:
  max_epochs: ${trainer.epochs.${protocol}}
  epochs:
    heldout: 20
    paper: 200
  stopping: last  # or split, or inner
  batch_size: 64
  precision: 32-true
  compile: false
  callbacks: null  # Lightning callbacks, by name or in a list, each with a _target_
  loggers: null  # likewise

subtypes:  # of a network; null finds none
  k: null  # null chooses the number that is most stable across folds
  code_share: 0.05  # of the clustered variance, from the fused code; the rest is from the views
gene_sets: null  # a GMT file, for pathway enrichment

device: auto
workers: null  # fits at once; null is one per core, or per GPU
threads: 1  # per fit
report: true
save_model: true
wandb:
  mode: offline  # or online, or disabled
  project: survproto
  entity: null

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}-${name}-${dataset.name}
  sweep:  # named by content, so that a sweep run again finds its finished jobs
    dir: multirun/${oc.env:SURVPROTO_SWEEP}
    subdir: ${name}-${dataset.name}-${settings_digest:}
