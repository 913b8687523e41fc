defaults:
  - _files
  - _self_
  - override /analysis@_global_.analysis: breast

name: breast
