_target_: survproto.nn.baselines.CentralAutoencoder
_partial_: true
encoder: [512, norm, 0.2, leaky, 256, norm, leaky]
decoder: [256, norm, 0.2, leaky, 512, norm, leaky]
n_epochs: ${trainer.max_epochs}
