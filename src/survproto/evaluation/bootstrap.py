"""Intervals for a mean over folds, from resampling patients.

The models stay as they were fitted, so an interval says how much the figure depends on which
patients were scored, and not how much it would move if the models were trained again.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from survproto.concordance import harrell_c
from survproto.data.ids import patient_key
from survproto.errors import UndefinedMetricError

_FEWEST_DRAWS, _MOST_DRAWS = 200, 1000
_WEIGHTS = 2_000_000  # patients × draws: large cohorts have narrow intervals and need fewer draws


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Draws:
    """A statistic on the patients as they are (first value), then on each resample of them.

    The same patients always get the same resamples, so subtracting gives a paired difference.
    """

    values: np.ndarray

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.values - other.values)

    @classmethod
    def average(cls, cohorts: Sequence[Self]) -> Self:
        """The unweighted mean over independent cohorts."""
        n_values = min(len(cohort.values) for cohort in cohorts)
        return cls(np.mean([cohort.values[:n_values] for cohort in cohorts], axis=0))

    def interval(self) -> Interval:
        """The percentile interval; NaN throughout if the statistic is undefined."""
        estimate, draws = self.values[0], self.values[1:]
        if np.isnan(estimate) or np.isnan(draws).all():
            return Interval(np.nan, np.nan, np.nan)
        return Interval(float(estimate), *np.nanquantile(draws, [0.025, 0.975]).tolist())


def bootstrap(
    predictions: pd.DataFrame,
    metric: Callable[..., Any] = harrell_c,
    risk: str = "risk",
    within: bool = False,
) -> Draws:
    """Resample patients, score each fold on its own, and average the folds that have a score.

    Args:
        predictions: Rows of ``predictions.csv``. A patient is drawn with all of their rows. A
            column ``replicate`` tells apart several models of one fold, whose scores are averaged.
        metric: ``harrell_c``, or a function with its signature.
        risk: The column to score.
        within: Score each stratum of a fold on its own, and average them.
    """
    if predictions.empty:
        raise UndefinedMetricError("there are no patients to score")
    position, patients = pd.factorize(predictions["patient"].map(patient_key), sort=True)
    weights = _weights(patients)
    keys = ["repeat", "fold"] + ["replicate"] * ("replicate" in predictions) + ["stratum"] * within
    scores = {
        key: metric(
            *(rows[column].to_numpy() for column in (risk, "time", "event")),
            weights=weights[:, rows["position"]].astype(float),
        )
        for key, rows in predictions.assign(position=position).groupby(keys)
    }
    return Draws(pd.DataFrame(scores).T.groupby(level=[0, 1]).mean().mean().to_numpy())


def _weights(patients: pd.Index) -> np.ndarray:
    """How often each patient is drawn, ``(1 + n_draws, n_patients)``. The first row is all ones."""
    n = len(patients)
    rng = np.random.default_rng(zlib.crc32("\n".join(patients).encode()))
    weights = np.ones((1 + np.clip(_WEIGHTS // n, _FEWEST_DRAWS, _MOST_DRAWS), n), dtype=np.uint8)
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(n, size=n), minlength=n)
    return weights
