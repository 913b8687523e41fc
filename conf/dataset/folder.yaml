defaults:
  - _files
  - _self_

_target_: survproto.data.sources.load
name: folder
path: ???
