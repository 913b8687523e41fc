"""SLCGF's contrastive terms, whose labels are soft."""

from itertools import permutations
from typing import Any

import torch
from torch import Tensor

from survproto.nn.layers import EXCLUDED, masked_mean, unit
from survproto.nn.plugin import Objective
from survproto.nn.records import Batch, Forward, Layout


class SoftContrast(Objective):
    """SLCGF's contrastive loss ``ℓ(a, b, P) = −(1/B) Σ_ij P_ij log softmax_j(cos(a_i, b_j)/τ)``.

    The soft labels ``P = αI + (1 − α) Mˢ`` come from a random walk of s steps over the batch, whose
    transition matrix M is the affinity between target codes, with rows that sum to 1.

    Args:
        layout: The inputs that it is built for.
        weight: Its weight in the total loss.
        temperature: The τ above. Smaller values weigh the nearest codes more.
        affinity: With d the distance between codes of length 1, ``heat`` is exp(−d²/bandwidth),
            ``cosine`` is (1 + cos)/2, and ``euclidean`` is 1/(1 + d).
        bandwidth: The width of the heat kernel. Larger values spread the labels further.
        steps: The length s of the walk.
        alpha: The share α of a label that stays on the patient. At 1, this is ordinary contrast.
        divide_by_batch: Whether to divide by B once more, as the released code does.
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
    """SLCGF's intra-view term: the mean over views v of ``ℓ(z_v, z'_v, P_v)``.

    It contrasts a view's codes z with its own target codes z'. ``SoftContrast`` defines ℓ and P.
    """

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        codes, targets, present = result.encoding.codes, result.encoding.targets, batch.present
        return self.contrast(codes, targets, self.soft_labels(targets, present), present, present)


class InterViewContrast(SoftContrast):
    """SLCGF's inter-view term: the mean over views v ≠ m of ``ℓ(p_vm(z_v), z'_m, P_m)``.

    It contrasts a view's projection p onto another view with that view's target codes z'.
    ``SoftContrast`` defines ℓ and P.

    Args:
        layout: The inputs that it is built for.
        separate_labels: Whether the walk runs over the projections instead of the target codes.
        **settings: Those of ``SoftContrast``.
    """

    needs = frozenset({"projections"})
    remedy = "Choose an encoder that does, such as model/encoder=autoencoder."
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
