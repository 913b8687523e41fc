"""Fusions: ``forward(encoding, batch)`` joins the views' codes into ``(B, width)``."""

from itertools import combinations

import torch
from torch import Tensor, nn

from survproto.nn.layers import masked_mean, signed_sqrt, unit
from survproto.nn.plugin import Plugin, Training
from survproto.nn.records import Batch, Encoding, Layout


def side_by_side(codes: Tensor, present: Tensor) -> Tensor:
    """``(V, B, d)`` codes as ``(B, V·d)``, with zeros for absent views."""
    return (codes * present[..., None]).transpose(0, 1).flatten(1)


class SumFusion(Plugin):
    """The sum of the codes, scaled up for the views that a patient lacks."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.width = layout.code_width

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor:
        return masked_mean(encoding.shared, batch.present[..., None], 0) * len(batch.views)


class Concatenation(Plugin):
    """The codes side by side, each at length 1 if ``normalise``."""

    def __init__(self, layout: Layout, normalise: bool = True) -> None:
        super().__init__(layout)
        self.width, self.normalise = layout.n_views * layout.code_width, normalise

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor:
        codes = unit(encoding.shared) if self.normalise else encoding.shared
        return side_by_side(codes, batch.present)


class BilinearFusion(Plugin):
    """PCLSurv's factorised bilinear pooling (its equations 8 and 9), beside the mean code.

    Args:
        layout: Sizes of the data.
        n_outputs: Bilinear features, averaged over the pairs of views that a patient has.
        rank: Products summed into each of them.
        dropout: Rate before the first map of each pair.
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


class GlobalAttention(Plugin):
    """SLCGF's fusion: one post-norm transformer layer with one head, across *patients*.

    In training a patient attends to their batch. In evaluation they attend to themselves and to a
    stored sample of training patients, so that no score depends on who else is scored.

    Args:
        layout: Sizes of the data.
        feed_forward: Hidden width of the feed-forward block.
        dropout: Rate on the attention weights, in the feed-forward block and on both residuals.
        memory_size: Training patients to store.
    """

    per_patient = "the codes of a sample of training patients"
    memory: Tensor

    def __init__(
        self, layout: Layout, feed_forward: int = 128, dropout: float = 0.1, memory_size: int = 64
    ) -> None:
        super().__init__(layout)
        self.require(memory_size > 0, "needs a memory of at least one patient")
        self.width = width = layout.n_views * layout.code_width
        self.memory_size = memory_size
        self.project_in, self.project_out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        nn.init.xavier_uniform_(self.project_in.weight)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, feed_forward),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(feed_forward, width),
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("memory", torch.zeros(0, width))

    def before_training(self, training: Training) -> None:
        chosen = torch.randperm(len(training.patients), device=self.memory.device)
        self._remembered = chosen[: self.memory_size]

    def before_evaluation(self, training: Training) -> None:
        sample = training.patients[self._remembered]
        self.memory = side_by_side(unit(training.network.encoder(sample).shared), sample.present)

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor:
        x = side_by_side(unit(encoding.shared), batch.present)
        x = self.first_norm(x + self.dropout(self.project_out(self._attend(x))))
        return unit(self.second_norm(x + self.dropout(self.feed_forward(x))))

    def _attend(self, x: Tensor) -> Tensor:
        query, key, value = self.project_in(x).chunk(3, dim=1)
        query = query * self.width**-0.5
        if self.training:
            return self.dropout((query @ key.T).softmax(1)) @ value
        _, stored_key, stored_value = self.project_in(self.memory).chunk(3, dim=1)
        own = (query * key).sum(1, keepdim=True)
        weights = torch.cat([own, query @ stored_key.T], dim=1).softmax(1)
        return weights[:, :1] * value + weights[:, 1:] @ stored_value
