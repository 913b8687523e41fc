"""Harrell's C and the pooled AUC as torchmetrics metrics."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from survproto.concordance import harrell_c, paper_auc


class _PairMetric(Metric):
    """Collects one model's risks batch by batch, then ranks all pairs of patients."""

    higher_is_better = True
    full_state_update = False
    share_correct: ClassVar[Callable[..., Any]]
    rows: list[Tensor]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, risk: Tensor, time: Tensor, event: Tensor) -> None:
        self.rows.append(torch.stack([x.detach().double() for x in (risk, time, event)], dim=1))

    def compute(self) -> Tensor:
        columns = dim_zero_cat(self.rows).cpu().numpy().T
        return torch.tensor(type(self).share_correct(*columns), dtype=torch.float64)


class HarrellC(_PairMetric):
    """See ``survproto.concordance.harrell_c``."""

    share_correct = harrell_c


class PaperAUC(_PairMetric):
    """See ``survproto.concordance.paper_auc``."""

    share_correct = paper_auc
