"""SLCGF's fusion."""

import torch
from torch import Tensor, nn

from survproto.nn.layers import side_by_side, unit
from survproto.nn.plugin import Fusion, Training
from survproto.nn.records import Batch, Encoding, Layout

GROUP_SIZE = 5  # The stored codes are means of this many patients, so none is a patient's own.


class GlobalAttention(Fusion):
    """SLCGF's global feature fusion: one transformer layer with one head, across *patients*.

    With H the codes side by side, each at length 1, ``A = norm(H + W·softmax(QKᵀ/√width)·V)`` and
    the fused code is ``norm(A + feed_forward(A))`` at length 1. Q, K and V are affine maps of H. In
    training, a patient attends to their batch. In evaluation, they attend to themselves and to a
    stored memory of training codes, so that no score depends on who else is scored.

    Args:
        layout: The inputs that it is built for.
        feed_forward: The hidden width of the feed-forward block.
        dropout: The rate on the attention weights, in the feed-forward block and on both residuals.
        memory_size: The number of codes to store, each the mean of a random group of patients.
    """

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
        n_groups = max(1, min(self.memory_size, len(chosen) // GROUP_SIZE))
        self._groups = chosen[: n_groups * GROUP_SIZE].view(n_groups, -1)

    def before_evaluation(self, training: Training) -> None:
        sample = training.patients[self._groups.flatten()]
        codes = side_by_side(unit(training.network.encoder(sample).shared), sample.present)
        means = codes.unflatten(0, self._groups.shape).mean(1)
        # A small cohort has few groups. Repeating them keeps a patient's own share of attention.
        self.memory = means[torch.arange(self.memory_size, device=means.device) % len(means)]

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
