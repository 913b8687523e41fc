"""The ridge penalty of our own recipe."""

import torch
from torch import Tensor

from survproto.nn.plugin import Objective
from survproto.nn.records import Batch, Forward


class RidgePenalty(Objective):
    """The ridge penalty ``‖w‖² / 2B`` (Verweij and van Houwelingen 1994).

    It applies to a linear encoder, and is averaged over views and members, as the Cox term is.
    """

    needs = frozenset({"weights"})
    remedy = "Choose model/encoder=ensemble, or use model.optimizer.weight_decay instead."

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        weights = result.encoding.parts["weights"]
        return torch.stack([w.square().sum(0) for w in weights]).mean() / (2 * len(batch))
