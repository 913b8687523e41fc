"""PCLSurv's reconstruction term."""

import torch
from torch import Tensor
from torch.nn import functional as F

from survproto.nn.plugin import Objective
from survproto.nn.records import Batch, Forward


class Reconstruction(Objective):
    """Mean squared error of each view over the patients who have it, summed (equation 3)."""

    needs = frozenset({"reconstructions"})

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        decoded, present = result.encoding.parts["reconstructions"], batch.present
        if not batch.complete:  # an absent view's input is zero, so this zeroes its error
            decoded = [x * mask[:, None] for x, mask in zip(decoded, present, strict=True)]
        errors = torch.stack([F.mse_loss(a, b) for a, b in zip(decoded, batch.views, strict=True)])
        return (errors * len(batch) / present.sum(1).clamp(min=1)).sum()
