"""CustOmics: a central variational autoencoder over the views' codes, trained in a second phase."""

import torch
from torch import Tensor

from survproto.nn.baselines.distances import squared_distances
from survproto.nn.baselines.layered import Chain, LayeredHead, Layers
from survproto.nn.fusion import side_by_side
from survproto.nn.layers import masked_mean
from survproto.nn.plugin import Objective, Plugin, Training
from survproto.nn.records import Batch, Encoding, Forward, Layout, Prediction

# In ``Encoding.parts``, during the second phase only: the ``(B, d)`` sampled central code, and the
# ``(V, B, d)`` codes decoded from it.
CENTRAL = "a central code"


class CentralAutoencoder(Plugin):
    """The fused code is the mean of a variational code, as wide as each view's.

    Args:
        layout: Sizes of the data.
        encoder: Hidden layers from the views' codes.
        decoder: Hidden layers back to them.
        n_epochs: The length of training, whose second half is the second phase.
    """

    provides = frozenset({CENTRAL})

    def __init__(self, layout: Layout, encoder: Layers, decoder: Layers, n_epochs: int) -> None:
        super().__init__(layout)
        self.width, joined = layout.code_width, layout.n_views * layout.code_width
        self.encoder = Chain(joined, [*encoder, 2 * self.width])
        self.decoder = Chain(self.width, [*decoder, joined, "sigmoid"])
        self.switch, self.second_phase = n_epochs // 2, True

    def before_epoch(self, training: Training) -> None:
        self.second_phase = training.epoch >= self.switch

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor:
        mean, log_variance = self.encoder(side_by_side(encoding.shared, batch.present)).chunk(2, 1)
        if self.training and self.second_phase:
            sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
            decoded = self.decoder(sample).unflatten(1, (-1, self.width)).transpose(0, 1)
            encoding.parts[CENTRAL] = [sample, decoded]
        return mean


class TwoPhaseHead(LayeredHead):
    """Trains on each view's code in the first phase, and on the central code in the second."""

    needs = frozenset({CENTRAL})

    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        if not self.training or CENTRAL in encoding.parts:
            return super().forward(fused, encoding, batch)
        views = zip(encoding.shared, batch.present, strict=True)
        outputs = torch.stack([self.log_hazard(code, batch, present) for code, present in views])
        return Prediction(masked_mean(outputs, batch.present, 0), outputs, batch.present)


class CentralLoss(Objective):
    """The central autoencoder's squared error plus ``beta``·MMD to a standard normal.

    It is zero in the first phase.

    Args:
        layout: Sizes of the data.
        weight: Weight in the total loss.
        beta: Weight of the discrepancy.
    """

    needs = frozenset({CENTRAL})

    def __init__(self, layout: Layout, weight: float = 1.0, beta: float = 1.0) -> None:
        super().__init__(layout, weight)
        self.require(beta >= 0, f"needs a beta of 0 or more, not {beta}")
        self.beta = beta

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        if CENTRAL not in result.encoding.parts:
            return batch.covariates.new_zeros(())
        sample, decoded = result.encoding.parts[CENTRAL]
        error = masked_mean((decoded - result.encoding.shared).square().mean(-1), batch.present)
        return error + self.beta * mmd(sample, torch.randn_like(sample))


def mmd(a: Tensor, b: Tensor) -> Tensor:
    """The biased squared discrepancy of ``(B, d)`` samples, with kernel ``exp(−‖x − y‖²/d²)``."""

    def kernel(x: Tensor, y: Tensor) -> Tensor:
        return (-squared_distances(x, y) / x.shape[1] ** 2).exp().mean()

    return kernel(a, a) + kernel(b, b) - 2 * kernel(a, b)
