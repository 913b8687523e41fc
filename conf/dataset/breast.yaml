defaults:
  - _named
  - _self_

name: breast
