"""From risks to survival probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from survproto.data.cohort import Outcome
from survproto.nn.cox import RiskSets, fit_ridge_cox

SLOPE_PENALTY = 0.5  # It only keeps the slope finite where a few events are ranked perfectly.


@dataclass(frozen=True)
class Calibration:
    """A Cox model of standardised risks: ``S(t) = exp(−H₀(t)·exp(slope·score))``.

    Attributes:
        slope: Never negative, so that a higher risk never means a better curve.
        times: The event times in days, between 0 and the longest follow-up.
        hazard: The cumulative baseline hazard H₀ at those times.
    """

    slope: float
    times: np.ndarray
    hazard: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, outcome: Outcome, groups: np.ndarray | None = None) -> Self:
        """Fit on the scores that patients got from models that had not seen them.

        Args:
            scores: The standardised held-out risks.
            outcome: The same patients' outcomes.
            groups: Integers. The slope compares only patients of one group, since an offset
                between groups, such as those scored by different models, would flatten it.
        """
        stratum = None if groups is None else torch.tensor(groups)
        risk_sets = RiskSets(torch.tensor(outcome.time), torch.tensor(outcome.event), stratum)
        slope = fit_ridge_cox(torch.tensor(scores[:, None]), risk_sets, SLOPE_PENALTY).item()
        return cls.with_slope(max(0.0, slope), scores, outcome)

    @classmethod
    def with_slope(cls, slope: float, scores: np.ndarray, outcome: Outcome) -> Self:
        """Fit the baseline hazard alone, with Efron's correction for tied events.

        The l-th of d tied events adds ``1 / (Σ_at risk w − (l/d) Σ_tied w)``, where w is the hazard
        ratio. Without the correction, times in whole years would give too high a survival.
        """
        times, at = np.unique(outcome.time, return_inverse=True)
        ratio, events = np.exp(slope * scores), np.sort(at[outcome.event])
        at_risk = np.bincount(at, ratio)[::-1].cumsum()[::-1]
        tied, n_tied = (np.bincount(at, w * outcome.event) for w in (ratio, 1))
        share = (np.arange(len(events)) - events.searchsorted(events)) / n_tied[events]
        steps = 1 / (at_risk[events] - share * tied[events])
        hazard = np.bincount(events, steps, len(times)).cumsum()
        kept = np.r_[np.flatnonzero(n_tied), -1]
        return cls(slope, np.append(0.0, times[kept]), np.append(0.0, hazard[kept]))

    def survival(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """``(n_patients, n_times)``; NaN past the longest follow-up, where nothing is known."""
        hazard = self.hazard[(np.searchsorted(self.times, times, side="right") - 1).clip(0)]
        hazard = np.where(times <= self.times[-1], hazard, np.nan)
        return np.exp(-np.outer(np.exp(self.slope * scores), hazard))
