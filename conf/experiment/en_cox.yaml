# @package _global_
defaults:
  - override /model: elastic_net

name: en_cox
