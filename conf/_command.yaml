# What all commands share: Hydra writes no files of its own and keeps the working directory.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - override hydra/help: survproto

hydra:
  output_subdir: null
  job:
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}-${hydra.job.config_name}
