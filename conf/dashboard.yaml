defaults:
  - _command
  - _self_

entity: ???  # your W&B user or team
project: survproto

hydra:
  run:
    dir: .
