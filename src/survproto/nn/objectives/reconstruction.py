"""PCLSurv's reconstruction term."""

import torch
from torch import Tensor
from torch.nn import functional as F

from survproto.nn.plugin import Objective
from survproto.nn.records import Batch, Forward


class Reconstruction(Objective):
    """The decoders' error ``Σ_v mean((x̂_v − x_v)²)`` (PCLSurv, Li et al. 2025, equation 3).

    Each mean runs over a view's features and over the patients who have that view.
    """

    needs = frozenset({"reconstructions"})
    remedy = "Choose an encoder that does, such as model/encoder=autoencoder."

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        decoded, present = result.encoding.parts["reconstructions"], batch.present
        if not batch.complete:  # An absent view's input is zero, so this zeroes its error.
            decoded = [x * mask[:, None] for x, mask in zip(decoded, present, strict=True)]
        errors = torch.stack([F.mse_loss(a, b) for a, b in zip(decoded, batch.views, strict=True)])
        return (errors * len(batch) / present.sum(1).clamp(min=1)).sum()
