"""Scoring one model's predictions for one set of test patients."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sksurv.metrics import concordance_index_ipcw, cumulative_dynamic_auc, integrated_brier_score
from sksurv.nonparametric import SurvivalFunctionEstimator
from sksurv.util import Surv

from survproto.concordance import harrell_c, paper_auc
from survproto.data.cohort import DAYS_PER_YEAR, Cohort, Outcome
from survproto.errors import UndefinedMetricError

LONGEST_HORIZON = 10 * DAYS_PER_YEAR
N_TIMES = 25


@dataclass
class Scores:
    """Metrics by name, with ``None`` and a reason for each that is undefined.

    Attributes:
        horizon: Days up to which the censoring-weighted metrics look.
    """

    horizon: float
    values: dict[str, float | None] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, compute: Callable[[], float]) -> None:
        """Record one metric."""
        try:
            self.values[name] = float(compute())
        except UndefinedMetricError as reason:
            self.values[name], self.undefined[name] = None, str(reason)


def score(
    risk: np.ndarray,
    test: Cohort,
    reference: Outcome,
    survival: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Scores:
    """Every metric of one model's risks.

    Args:
        risk: Of each test patient.
        test: The patients, with outcomes.
        reference: The outcomes that give the censoring weights and the Kaplan–Meier curve to beat.
        survival: Gives the test patients' ``(n, n_times)`` survival at any times.
    """
    time, event = test.observed.time, test.observed.event
    # Censoring weights explode where few are still followed, and do not exist past the last.
    scores = Scores(float(min(LONGEST_HORIZON, np.quantile(reference.time, 0.9), time.max())))
    scores.add("c_index", partial(harrell_c, risk, time, event))
    if test.strata is not None:
        names = [f"c_index/{stratum}" for stratum in np.unique(test.strata)]
        for name, stratum in zip(names, np.unique(test.strata), strict=True):
            own = test.strata == stratum
            scores.add(name, partial(harrell_c, risk[own], time[own], event[own]))
        scores.add("c_index_within", lambda: _mean([scores.values[name] for name in names]))
    scores.add("paper_auc", partial(paper_auc, risk, time, event))

    known = Surv.from_arrays(reference.event, reference.time)
    early = event & (time < scores.horizon)
    cut = Surv.from_arrays(early, time.clip(max=scores.horizon))

    def times() -> np.ndarray:
        if not early.any():
            raise UndefinedMetricError(f"no event before the horizon of {scores.horizon:.0f} days")
        return np.linspace(time[early].min(), scores.horizon, N_TIMES, endpoint=False)

    def uno_c() -> float:
        times()
        return concordance_index_ipcw(known, cut, risk)[0]

    def brier(curves: Callable[[np.ndarray], np.ndarray]) -> float:
        estimate = np.broadcast_to(curves(times()), (len(risk), N_TIMES))
        followed = np.isfinite(estimate).all(axis=0)
        if followed.sum() < 2:
            raise UndefinedMetricError("the model's curves end before the first event")
        return integrated_brier_score(known, cut, estimate[:, followed], times()[followed])

    scores.add("uno_c", uno_c)
    scores.add("td_auc", lambda: cumulative_dynamic_auc(known, cut, risk, times())[1])
    if survival:
        scores.add("brier", partial(brier, survival))
        scores.add("brier_km", lambda: brier(SurvivalFunctionEstimator().fit(known).predict_proba))
    return scores


def _mean(values: list[float | None]) -> float:
    if not (defined := [value for value in values if value is not None]):
        raise UndefinedMetricError("no stratum has a comparable pair")
    return float(np.mean(defined))
