# The papers' data sets: read from SURVPROTO_DATA, else downloaded once.
defaults:
  - _files
  - _self_

_target_: survproto.data.sources.load
