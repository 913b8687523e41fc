"""PCLSurv's fusion."""

from itertools import combinations

import torch
from torch import Tensor, nn

from survproto.nn.layers import masked_mean, signed_sqrt, unit
from survproto.nn.plugin import Fusion
from survproto.nn.records import Batch, Encoding, Layout


class BilinearFusion(Fusion):
    """The factorised bilinear pooling of PCLSurv (Li et al. 2025, equations 8 and 9).

    For each pair of views, ``m = ssqrt(pool(A z_v ⊙ B z_w))``, where A and B are affine, ``pool``
    sums consecutive groups of products, and ``ssqrt(a) = sign(a)·√|a|``. The fused code is the mean
    of m over the pairs that a patient has, followed by their mean code scaled to length 1.

    Args:
        layout: The inputs that it is built for.
        n_outputs: The size of m.
        rank: The number of products that are summed into each of its values.
        dropout: The rate before A.
    """

    min_views = 2

    def __init__(
        self, layout: Layout, n_outputs: int = 10, rank: int = 5, dropout: float = 0.0
    ) -> None:
        super().__init__(layout)
        self.require(min(n_outputs, rank) > 0, "needs a positive n_outputs and rank")
        self.width, self.rank = n_outputs + layout.code_width, rank
        self.pairs = list(combinations(range(layout.n_views), 2))
        self.dropout = nn.Dropout(dropout)
        self.left, self.right = (
            nn.ModuleList(nn.Linear(layout.code_width, n_outputs * rank) for _ in self.pairs)
            for _ in range(2)
        )

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor:
        codes, present = encoding.shared.unbind(), batch.present[..., None]
        products = [
            left(self.dropout(codes[v])) * right(codes[w])
            for (v, w), left, right in zip(self.pairs, self.left, self.right, strict=True)
        ]
        pooled = signed_sqrt(torch.stack(products).unflatten(-1, (-1, self.rank)).sum(-1))
        both = torch.stack([present[v] & present[w] for v, w in self.pairs])
        mean_code = unit(masked_mean(encoding.shared, present, 0))
        return torch.cat([masked_mean(pooled, both, 0), mean_code], dim=1)
