defaults:
  - _named
  - _self_

name: lung
