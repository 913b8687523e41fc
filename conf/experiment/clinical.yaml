# @package _global_
defaults:
  - override /model: clinical

name: clinical
dataset:
  covariates: standard
