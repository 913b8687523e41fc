"""Cox's partial likelihood with Efron's ties, and each patient's part in its derivative.

Every run needs these, so they are a few running sums in NumPy. statsmodels loops over the event
times in Python, which is too slow for large cohorts. The tests check that the two agree.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference.estimates import label_groups

_NEWTON_STEPS = 20


class Derivatives(NamedTuple):
    """The derivatives of the log-likelihood at some coefficients.

    Attributes:
        scores: ``(n_patients, n_terms)`` score residuals, which sum to the gradient.
        information: ``(n_terms, n_terms)``, the negative of the Hessian.
        schoenfeld: ``(n_patients, n_terms)`` Schoenfeld residuals, 0 for censored patients.
    """

    scores: np.ndarray
    information: np.ndarray
    schoenfeld: np.ndarray


class PartialLikelihood:
    """The risk sets of some patients, worked out once for any terms and coefficients.

    Args:
        patients: The columns ``time`` and ``event``.
        strata: Whole numbers; risk sets stay within each. By default, the column ``stratum``.
    """

    def __init__(self, patients: pd.DataFrame, strata: np.ndarray | None = None) -> None:
        n = len(patients)
        stratum = label_groups(patients, "stratum") if strata is None else strata
        time = np.unique(patients["time"].to_numpy(), return_inverse=True)[1]
        event = patients["event"].to_numpy(bool)
        key = 2 * (stratum * n + time) + ~event
        self.order = np.argsort(key)
        self.time = patients["time"].to_numpy(float)[self.order]
        key, stratum, self.event = key[self.order], stratum[self.order], event[self.order]
        # In this order a patient's stratum is one range, and so are the events tied with theirs.
        self.stratum = np.searchsorted(stratum, stratum), np.searchsorted(stratum, stratum, "right")
        self.tied = np.searchsorted(key, key), np.searchsorted(key, key, "right")
        self.n_tied = np.c_[self.tied[1] - self.tied[0]]
        self.efron_share = np.c_[self.event * (np.arange(n) - self.tied[0])] / self.n_tied

    def derivatives(self, x: np.ndarray, coefficients: np.ndarray) -> Derivatives:
        """Differentiate at ``coefficients``, for the ``(n_patients, n_terms)`` terms ``x``."""
        x, event = (x - x.mean(axis=0))[self.order], np.c_[self.event]
        hazard = np.c_[np.exp(x @ coefficients)]
        at_risk = self._at_risk(np.hstack([hazard, hazard * x]))
        means = event * at_risk[:, 1:] / at_risk[:, :1]
        steps = np.hstack([event, means]) / at_risk[:, :1]
        exposure = _sums(steps, self.stratum[0], self.tied[1])
        exposure = hazard * (exposure - _sums(self.efron_share * steps, *self.tied))
        schoenfeld = event * x - _sums(means, *self.tied) / self.n_tied
        scores = schoenfeld - exposure[:, :1] * x + exposure[:, 1:]
        information = x.T @ (exposure[:, :1] * x) - means.T @ means
        back = np.argsort(self.order)
        return Derivatives(scores[back], information, schoenfeld[back])

    def maximise(self, x: np.ndarray) -> tuple[np.ndarray, Derivatives]:
        """Find the coefficients by Newton's method, and the derivatives there.

        Raises:
            UndefinedMetricError: If the terms or the events do not determine finite coefficients.
        """
        if self.event.sum() <= x.shape[1]:
            raise UndefinedMetricError(f"there are too few events ({self.event.sum()})")
        if np.linalg.matrix_rank(x - x.mean(axis=0)) < x.shape[1]:
            raise UndefinedMetricError("a factor is constant, or follows from the others")
        coefficients, scale = np.zeros(x.shape[1]), np.outer(*[x.std(axis=0)] * 2)
        for _ in range(_NEWTON_STEPS):
            with np.errstate(all="ignore"):
                found = self.derivatives(x, coefficients)
            information = found.information / scale
            if not np.isfinite(information).all() or np.linalg.eigvalsh(information)[0] < 1e-6:
                break
            step = np.linalg.solve(found.information, found.scores.sum(axis=0))
            change = np.ptp(x @ step)
            if change < 1e-6:
                return coefficients + step, found
            # A full step overshoots on a rare, strong factor.
            coefficients = coefficients + step / max(1, change / 4)
        raise UndefinedMetricError(
            "the Cox model has no finite estimate, as when one group has no events"
        )

    def baseline_hazard(self, log_hazard: np.ndarray, days: np.ndarray) -> np.ndarray:
        """The cumulative hazard on each day at a log hazard of 0, for patients of one stratum."""
        steps = self.event / self._at_risk(np.c_[np.exp(log_hazard[self.order])])[:, 0]
        return (self.time <= np.c_[days]) @ steps

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """Sum the sorted ``values`` over each patient's risk set, less Efron's share of ties."""
        everyone = _sums(values, self.tied[0], self.stratum[1])
        return everyone - self.efron_share * _sums(values, *self.tied)


def _sums(values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Sum the rows of ``values`` from each ``start`` up to its ``stop``."""
    running = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=running[1:])
    return running[stop] - running[start]
