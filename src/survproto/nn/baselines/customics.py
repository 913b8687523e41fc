"""CustOmics: a central variational autoencoder over the views' codes, trained in a second phase."""

import torch
from torch import Tensor

from survproto.nn.baselines.distances import squared_distances
from survproto.nn.baselines.layered import LayeredHead
from survproto.nn.layers import Layers, Perceptron, masked_mean, side_by_side
from survproto.nn.plugin import Fusion, Objective, Training
from survproto.nn.records import Batch, Encoding, Forward, Fused, Layout, Prediction

# In ``Encoding.parts``, during the second phase only: the ``(B, d)`` sampled central code, and the
# ``(V, B, d)`` codes decoded from it.
CENTRAL = "a central code"


class CentralAutoencoder(Fusion):
    """The variational autoencoder of CustOmics (Benkirane et al. 2023), over the views' codes.

    It maps ``z = [z_1, ..., z_V]`` to a normal distribution ``N(μ(z), σ²(z))``, and decodes a
    sample of that back to z. The fused code is μ, which is as wide as each view's code.

    Args:
        layout: The inputs that it is built for.
        encoder: The hidden layers from the views' codes to μ and σ.
        decoder: The hidden layers back to the views' codes.
        n_epochs: The length of training. The autoencoder joins in for its second half.
    """

    provides = frozenset({CENTRAL})

    def __init__(self, layout: Layout, encoder: Layers, decoder: Layers, n_epochs: int) -> None:
        super().__init__(layout)
        self.width, joined = layout.code_width, layout.n_views * layout.code_width
        self.encoder = Perceptron(joined, [*encoder, 2 * self.width])
        self.decoder = Perceptron(self.width, [*decoder, joined, "sigmoid"])
        self.switch, self.second_phase = n_epochs // 2, True

    def before_epoch(self, training: Training) -> None:
        self.second_phase = training.epoch >= self.switch

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor | Fused:
        mean, log_variance = self.encoder(side_by_side(encoding.shared, batch.present)).chunk(2, 1)
        if self.training and self.second_phase:
            sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
            decoded = self.decoder(sample).unflatten(1, (-1, self.width)).transpose(0, 1)
            return Fused(mean, {CENTRAL: [sample, decoded]})
        return mean


class TwoPhaseHead(LayeredHead):
    """The head of CustOmics (Benkirane et al. 2023): one perceptron f that serves two phases.

    It is trained on ``f(z_v)`` of each view in the first phase, and on ``f(μ)`` of the central code
    in the second. Patients are scored by ``f(μ)``. The settings are those of ``LayeredHead``.
    """

    needs = frozenset({CENTRAL})
    remedy = "Choose model/fusion=central."

    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        if not self.training or CENTRAL in encoding.parts:
            return super().forward(fused, encoding, batch)
        views = zip(encoding.shared, batch.present, strict=True)
        outputs = torch.stack([self.log_hazard(code, batch, present) for code, present in views])
        return Prediction(masked_mean(outputs, batch.present, 0), outputs, batch.present)


class CentralLoss(Objective):
    """The central loss of CustOmics (Benkirane et al. 2023): ``mean((ẑ − z)²) + β·MMD``.

    MMD is the maximum mean discrepancy between the sampled central codes and standard normal draws.
    The loss is zero in the first phase.

    Args:
        layout: The inputs that it is built for.
        weight: Its weight in the total loss.
        beta: The β above. Larger values hold the central codes closer to a standard normal.
    """

    needs = frozenset({CENTRAL})
    remedy = "Choose model/fusion=central."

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
