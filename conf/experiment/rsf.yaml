# @package _global_
defaults:
  - override /model: forest

name: rsf
