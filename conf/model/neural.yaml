defaults:
  - _estimator
  - encoder: autoencoder
  - fusion: concatenation
  - head: linear
  - objectives: [cox, reconstruction]
  - _self_

_target_: survproto.models.neural.NeuralEstimator
optimizer:
  _target_: torch.optim.Adam
  _partial_: true
  lr: 2.0e-3
  weight_decay: 5.0e-4
  fused: true
scheduler: null
max_epochs: ${trainer.max_epochs}
stopping: ${trainer.stopping}
batch_size: ${trainer.batch_size}
precision: ${trainer.precision}
compile: ${trainer.compile}
device: ${device}
