"""From risks to survival probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sksurv.linear_model.coxph import BreslowEstimator

from survproto.data.cohort import Outcome
from survproto.nn.cox import RiskSets, fit_ridge_cox

SLOPE_PENALTY = 5.0  # It pulls a slope that rests on few events toward 0.


@dataclass(frozen=True)
class Calibration:
    """A Cox model of standardised risks: ``S(t) = exp(−H₀(t)·exp(slope·score))``.

    Attributes:
        slope: Never negative, so that a higher risk never means a better curve.
        times: The event times in days, between 0 and the longest follow-up.
        hazard: Breslow's cumulative baseline hazard H₀ at those times.
    """

    slope: float
    times: np.ndarray
    hazard: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, outcome: Outcome) -> Self:
        """Fit on the scores that patients got from models that had not seen them."""
        risk_sets = RiskSets(torch.tensor(outcome.time), torch.tensor(outcome.event))
        slope = max(
            0.0, fit_ridge_cox(torch.tensor(scores[:, None]), risk_sets, SLOPE_PENALTY).item()
        )
        baseline = BreslowEstimator().fit(slope * scores, outcome.event, outcome.time)
        times = np.append(np.unique(outcome.time[outcome.event]), outcome.time.max())
        hazard = baseline.cum_baseline_hazard_(times)
        return cls(slope, np.append(0.0, times), np.append(0.0, hazard))

    def survival(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """``(n_patients, n_times)``; NaN past the longest follow-up, where nothing is known."""
        hazard = self.hazard[(np.searchsorted(self.times, times, side="right") - 1).clip(0)]
        hazard = np.where(times <= self.times[-1], hazard, np.nan)
        return np.exp(-np.outer(np.exp(self.slope * scores), hazard))
