# @package _global_
# -m +launcher=joblib: a sweep's jobs side by side on this machine, one per core.
defaults:
  - override /hydra/launcher: joblib

workers: 1
