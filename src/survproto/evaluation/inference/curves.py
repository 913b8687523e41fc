"""Kaplan–Meier curves and what is read from them.

``patients`` always has one row per patient, with the columns ``time`` and ``event``.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from survproto.data.cohort import DAYS_PER_YEAR
from survproto.evaluation.inference.estimates import (
    QUANTILE,
    Interval,
    Z,
    is_cross_validated,
    normal_scores,
    overlap,
)
from survproto.evaluation.inference.hazards import FEWEST_EVENTS
from survproto.evaluation.inference.likelihood import PartialLikelihood
from survproto.runs.schema import SURVIVAL_COLUMNS

_ROUNDING = 1e-12


class LifeTable(NamedTuple):
    """The numbers at risk and of events at each distinct time, in ascending order."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, patients: pd.DataFrame) -> Self:
        """Count the patients."""
        times, place = np.unique(patients["time"].to_numpy(float), return_inverse=True)
        events = np.bincount(place, patients["event"].to_numpy(float))
        return cls(times, np.bincount(place)[::-1].cumsum()[::-1], events)

    def survival(self, times: np.ndarray) -> np.ndarray:
        """The Kaplan–Meier estimate."""
        return np.r_[1, np.cumprod(1 - self.events / self.at_risk)][self._n_passed(times)]

    def hazard(self, times: np.ndarray) -> np.ndarray:
        """The Nelson–Aalen estimate of the cumulative hazard."""
        return np.r_[0, np.cumsum(self.events / self.at_risk)][self._n_passed(times)]

    def greenwood(self, times: np.ndarray) -> np.ndarray:
        """Greenwood's variance of the logarithm of the Kaplan–Meier estimate."""
        with np.errstate(divide="ignore"):
            terms = self.events / self.at_risk / (self.at_risk - self.events)
        return np.r_[0, np.cumsum(terms)][self._n_passed(times)]

    def still_followed(self, times: np.ndarray) -> np.ndarray:
        """The chance of not being censored before each time. In a tie, events come first."""
        staying = np.r_[self.at_risk[1:], 0] / (self.at_risk - self.events).clip(1)
        return np.r_[1, np.cumprod(staying)][np.searchsorted(self.times, times)]

    def _n_passed(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.times, times, side="right")


def kaplan_meier(
    patients: pd.DataFrame, times: np.ndarray | None = None, inflation: float = 1
) -> pd.DataFrame:
    """The curve with a pointwise log-log 95% band, by default at 0 and at every patient's time.

    That band does not exist where the curve is 1 or 0. Before the first event, the lower limit is
    the exact binomial one for the patients still followed. After the curve has fallen to 0, the
    upper limit stays where it was.

    Args:
        patients: Their outcomes.
        times: Where to read the curve.
        inflation: The factor on the variance, from ``group_inflation``.

    Returns:
        The columns ``time``, ``survival``, ``low`` and ``high``.
    """
    table = LifeTable.of(patients)
    times = np.union1d(0, table.times) if times is None else times
    has_ended = table.survival(times) == 0
    last_alive = table.times[-2] if len(table.times) > 1 else -np.inf
    banded = np.where(has_ended, last_alive, times)
    level = table.survival(banded)
    with np.errstate(invalid="ignore"):
        power = np.exp(Z * np.sqrt(inflation * table.greenwood(banded)) / -np.log(level))
    n_followed = np.r_[table.at_risk, 1][np.searchsorted(table.times, times)]
    low = np.where(level == 1, (1 - QUANTILE) ** (inflation / n_followed), level**power)
    return pd.DataFrame(
        {
            "time": times,
            "survival": table.survival(times),
            "low": np.where(has_ended, 0, low),
            "high": level ** (1 / power),
        }
    )


def median_survival(patients: pd.DataFrame, inflation: float = 1) -> Interval:
    """The median in days, with Brookmeyer and Crowley's interval. NaN means not reached.

    They are where the curve and its band cross one half. A curve that lies at exactly one half for
    a while gives the middle of that stretch.
    """
    curve = kaplan_meier(patients, inflation=inflation)

    def crossing(column: str) -> float:
        sides = [curve["time"][curve[column] < 0.5 + e].min() for e in (_ROUNDING, -_ROUNDING)]
        return float(pd.Series(sides).mean())

    return Interval(crossing("survival"), crossing("low"), crossing("high"))


def group_inflation(patients: pd.DataFrame, groups: pd.Series) -> pd.Series:
    """For each group, the factor by which cross-validation multiplies the variance of its curve.

    A patient moves their group's curve by their martingale residual within that group. Patients
    whose group is missing belong to none, but they trained the models too.
    """
    names = groups.dropna().unique()
    if not is_cross_validated(patients):
        return pd.Series(1.0, names)
    ranks = np.c_[normal_scores(patients, "risk")]
    scores = PartialLikelihood(patients).derivatives(ranks, np.zeros(1)).scores
    time, event = patients["time"].to_numpy(float), patients["event"].to_numpy(float)
    factors = []
    for name in names:
        member = (groups == name).to_numpy()
        residuals = member * (event - LifeTable.of(patients[member]).hazard(time))
        factors.append(1 + overlap(residuals, scores))
    return pd.Series(factors, names, dtype=float)


def judged_years(patients: pd.DataFrame) -> list[int]:
    """Those of 1, 3 and 5 years that have enough events before them, and patients followed past."""
    ended = {years: patients["time"] <= years * DAYS_PER_YEAR for years in SURVIVAL_COLUMNS}
    return [
        years
        for years, early in ended.items()
        if min(patients["event"][early].sum(), (~early).sum()) >= FEWEST_EVENTS
    ]
