# @package _global_
defaults:
  - override /model: signature

name: signature
prior: tcga
