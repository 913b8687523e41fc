"""The Cox loss as an objective."""

from torch import Tensor

from survproto.nn.cox import RiskSets
from survproto.nn.plugin import Objective
from survproto.nn.records import Batch, Forward, Layout


class Cox(Objective):
    """The Cox loss ``−(1/B) Σ_i δ_i (r_i − log Σ_{t_j ≥ t_i} exp r_j)``.

    This negative partial log-likelihood is equation 12 of PCLSurv (Li et al. 2025), after Cox
    (1972). Here r is the log-hazard, t the time and δ the event, and risk sets stay within the
    batch. A head with several outputs gets the mean of their losses. A batch with no event gives
    zero, with a gradient of zero.

    Args:
        layout: The inputs that it is built for.
        weight: Its weight in the total loss.
        ties: How tied times are treated: ``efron`` or ``breslow``.
        per_event: Whether to divide by the number of events plus one, instead of by B.
    """

    needs = frozenset({"log-hazards"})
    remedy = "Choose a head that does, such as model/head=linear."

    def __init__(
        self, layout: Layout, weight: float = 1.0, ties: str = "efron", per_event: bool = False
    ) -> None:
        super().__init__(layout, weight)
        self.require(ties in {"efron", "breslow"}, f"has no ties {ties!r}: efron or breslow")
        self.ties, self.per_event = ties, per_event

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        outputs, counted = result.prediction.outputs, result.prediction.counted
        loss = RiskSets(batch.time, batch.event, batch.stratum, counted, self.ties).loss(outputs)
        size = batch.event.sum() + 1 if self.per_event else len(batch)
        return (loss.mean() / size).to(batch.covariates.dtype)
