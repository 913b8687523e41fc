# @package _global_
defaults:
  - override /model: ridge

name: ridge
