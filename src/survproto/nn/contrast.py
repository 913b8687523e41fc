"""Contrastive terms between patients of one batch."""

from itertools import permutations
from typing import Any

import torch
from torch import Tensor

from survproto.nn.layers import EXCLUDED, masked_mean, unit
from survproto.nn.plugin import Objective
from survproto.nn.records import Batch, Forward, Layout


class SampleContrast(Objective):
    """PCLSurv's equation 5: a patient's views should be closer to each other than to anyone else's.

    A code's similarity with itself is left out. Patients with one view serve only as negatives.
    """

    min_views = 2

    def __init__(self, layout: Layout, weight: float = 1.0, temperature: float = 0.2) -> None:
        super().__init__(layout, weight)
        self.require(temperature > 0, "needs a positive temperature")
        self.temperature = temperature

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        n_views, n = batch.present.shape
        codes, present = unit(result.encoding.codes).flatten(0, 1), batch.present.flatten()
        excluded = ~(present[:, None] & present)
        excluded.diagonal().fill_(True)
        logits = (codes @ codes.T / self.temperature).masked_fill(excluded, EXCLUDED)
        by_patient = logits.view(n_views, n, -1).transpose(0, 1).flatten(1)
        log_p = by_patient.log_softmax(1).view(n, n_views * n_views, n)
        own = log_p.diagonal(dim1=0, dim2=2).logsumexp(0)
        return -masked_mean(own, batch.present.sum(0) > 1)


class SoftContrast(Objective):
    """SLCGF's contrast against soft labels from a random walk over the batch's target codes.

    Args:
        layout: Sizes of the data.
        weight: Weight in the total loss.
        temperature: Divides the cosine similarities.
        affinity: ``heat``: exp(−d²/bandwidth); ``cosine``: (1 + cos)/2; ``euclidean``: 1/(1 + d),
            where d is the distance between codes of length 1.
        bandwidth: Of the heat kernel.
        steps: Length of the walk.
        alpha: Share of the label that stays on the patient; 1 gives ordinary contrast.
        divide_by_batch: Whether to divide once more by the batch size, as the released code does.
    """

    def __init__(
        self,
        layout: Layout,
        weight: float = 1.0,
        temperature: float = 0.5,
        affinity: str = "heat",
        bandwidth: float = 0.9,
        steps: int = 4,
        alpha: float = 0.5,
        divide_by_batch: bool = True,
    ) -> None:
        super().__init__(layout, weight)
        known = ("heat", "cosine", "euclidean")
        self.require(affinity in known, f"has no affinity {affinity!r}: {', '.join(known)}")
        self.require(min(temperature, bandwidth) > 0, "needs a positive temperature and bandwidth")
        self.require(0 <= alpha <= 1 and steps >= 1, "needs alpha from 0 to 1 and at least 1 step")
        self.temperature, self.affinity, self.bandwidth = temperature, affinity, bandwidth
        self.steps, self.alpha, self.divide_by_batch = steps, alpha, divide_by_batch

    def soft_labels(self, codes: Tensor, present: Tensor) -> Tensor:
        """``αI + (1 − α) Mˢ`` for ``(..., B, d)`` codes; the walk skips absent patients."""
        codes = unit(codes.detach())
        squared = (2 - 2 * codes @ codes.mT).clamp(min=0)
        if self.affinity == "heat":
            graph = (-squared / self.bandwidth).exp()
        elif self.affinity == "cosine":
            graph = 1 - squared / 4
        else:
            graph = 1 / (1 + squared.sqrt())
        graph = graph * present[..., None, :]
        walk = graph / graph.sum(-1, keepdim=True).clamp(min=1e-12)
        labels = (1 - self.alpha) * walk.matrix_power(self.steps)
        labels.diagonal(dim1=-2, dim2=-1).add_(self.alpha)
        return labels

    def contrast(
        self, anchors: Tensor, targets: Tensor, labels: Tensor, counted: Tensor, present: Tensor
    ) -> Tensor:
        """Cross-entropy against ``labels`` of the ``counted`` anchors, over ``present`` targets."""
        logits = unit(anchors) @ unit(targets).mT / self.temperature
        log_p = logits.masked_fill(~present[..., None, :], EXCLUDED).log_softmax(-1)
        loss = -masked_mean((labels * log_p).sum(-1), counted)
        return loss / anchors.shape[-2] if self.divide_by_batch else loss


class IntraViewContrast(SoftContrast):
    """Each view's online codes against its own target codes."""

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        codes, targets, present = result.encoding.codes, result.encoding.targets, batch.present
        return self.contrast(codes, targets, self.soft_labels(targets, present), present, present)


class InterViewContrast(SoftContrast):
    """Each view's projection onto another view against that view's target codes.

    Args:
        layout: Sizes of the data.
        separate_labels: Whether the walk runs over the projections, instead of sharing the
            intra-view term's labels.
        **settings: Those of ``SoftContrast``.
    """

    needs = frozenset({"projections"})
    min_views = 2
    pairs: Tensor

    def __init__(self, layout: Layout, separate_labels: bool = False, **settings: Any) -> None:
        super().__init__(layout, **settings)
        self.separate_labels = separate_labels
        pairs = torch.tensor(list(permutations(range(layout.n_views), 2)))
        self.register_buffer("pairs", pairs.T, persistent=False)

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        source, goal = self.pairs
        projections = torch.stack(result.encoding.parts["projections"])
        targets, present = result.encoding.targets, batch.present
        both = present[source] & present[goal]
        if self.separate_labels:
            labels = self.soft_labels(projections, both)
        else:
            labels = self.soft_labels(targets, present)[goal]
        return self.contrast(projections, targets[goal], labels, both, present[goal])
