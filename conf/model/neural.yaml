defaults:
  - _estimator
  - encoder: autoencoder
  - fusion: concatenation
  - head: linear
  - objectives: [cox, reconstruction]
  - optimizer: adam
  - _self_

_target_: survproto.models.neural.NeuralEstimator
scheduler: null
max_epochs: ${trainer.max_epochs}
stopping: ${trainer.stopping}
batch_size: ${trainer.batch_size}
precision: ${trainer.precision}
compile: ${trainer.compile}
device: ${device}
callbacks: ${trainer.callbacks}
loggers: ${trainer.loggers}
