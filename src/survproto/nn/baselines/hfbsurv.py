"""HFBSurv's hierarchical factorised bilinear fusion."""

from itertools import combinations

import torch
from torch import Tensor, nn

from survproto.nn.fast_cpu import Linear
from survproto.nn.layers import EXCLUDED, masked_mean, signed_sqrt, unit
from survproto.nn.plugin import Fusion
from survproto.nn.records import Batch, Encoding, Layout


class HierarchicalFusion(Fusion):
    """The fusion of HFBSurv (Li et al. 2022), which pools within and between views.

    Each view gives ``g_v = a_v·[z_v, pool(A_v z_v ⊙ A_v z_v)]`` with a sigmoid gate a_v, and each
    pair gives ``m_uv = pool(B g_u ⊙ B g_v)``. The fused code is ``[Σ g_v, Σ α_uv m_uv]``, where α
    is the softmax over pairs of ``(a_u + a_v)/(0.5 + softmax(g_u)·softmax(g_v))``. So a pair weighs
    more if both gates are open and its views differ.

    Args:
        layout: The inputs that it is built for.
        n_outputs: The number of values that ``pool`` gives.
        rank: The number of products that are summed into each of them.
        dropout: The rate on the products.
    """

    min_views = 2

    def __init__(
        self, layout: Layout, n_outputs: int = 20, rank: int = 20, dropout: float = 0.1
    ) -> None:
        super().__init__(layout)
        self.require(min(n_outputs, rank) > 0, "needs a positive rank and number of outputs")
        view_width = layout.code_width + n_outputs
        self.width, self.rank = view_width + n_outputs, rank
        self.first, self.second = map(
            list, zip(*combinations(range(layout.n_views), 2), strict=True)
        )
        self.within = nn.ModuleList(
            Linear(layout.code_width, n_outputs * rank) for _ in layout.n_features
        )
        self.gate = Linear(view_width, 1)
        self.between = Linear(view_width, n_outputs * rank)
        self.dropout = nn.Dropout(dropout)

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor:
        present, u, v = batch.present[..., None], self.first, self.second
        factors = torch.stack([f(h) for f, h in zip(self.within, encoding.shared, strict=True)])
        views = torch.cat([encoding.shared, self._pool(factors.square())], dim=-1)
        gates = self.gate(views).sigmoid()
        views = gates * views

        factors, shares, both = self.between(views), views.softmax(-1), present[u] & present[v]
        similarity = (shares[u] * shares[v]).sum(-1, keepdim=True)
        scores = (gates[u] + gates[v]) / (0.5 + similarity)
        weights = scores.masked_fill(~both, EXCLUDED).softmax(0) * both
        pairs = (weights * self._pool(factors[u] * factors[v])).sum(0)
        return torch.cat([masked_mean(views, present, 0) * len(views), pairs], dim=1)

    def _pool(self, products: Tensor) -> Tensor:
        return unit(signed_sqrt(self.dropout(products).unflatten(-1, (-1, self.rank)).sum(-1)))
