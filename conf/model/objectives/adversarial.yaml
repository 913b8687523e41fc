adversarial:
  _target_: survproto.nn.baselines.Adversarial
  _partial_: true
  weight: 0.6
  layers: [128, leaky, 32, tanh]
  frozen: false  # true leaves the discriminator untrained, as the released code does
