# @package _global_
# -m +launcher=slurm: a sweep as one Slurm job array, each job with a core per fold.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  launcher:
    name: survproto
    partition: null
    gpus_per_node: null
    cpus_per_task: 5
    mem_gb: 8
    timeout_min: 240
