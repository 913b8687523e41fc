"""Estimates with their intervals, and the variance that cross-validation adds to them.

In cross-validation a patient's outcome counts twice: once when the patient is scored, and again by
moving the models that score the other folds. A variance that holds the models fixed sees only the
first. An outcome moves a model through the patient's Cox score residual. By the Cauchy–Schwarz
inequality, the variance that is missed is therefore at most R times the usual one, where R is the
correlation between the patients' influence on the statistic and their score residuals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

QUANTILE = 0.975  # All intervals are two-sided, at 95%.
Z = special.ndtri(QUANTILE)
_ROUNDING = 1e-12


class Interval(NamedTuple):
    """An estimate with its 95% interval. What is undefined is NaN."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A value whose error follows Student's t, so that its interval and p-value always agree."""

    value: float
    variance: float
    degrees_of_freedom: float

    @classmethod
    def average(cls, cohorts: Sequence[Self]) -> Self:
        """The unweighted mean over independent cohorts, with Satterthwaite's degrees of freedom."""
        values, variances, freedom = np.array([[*vars(each).values()] for each in cohorts]).T
        with np.errstate(all="ignore"):
            pooled = variances.sum() ** 2 / (variances**2 / freedom).sum()
        return cls(values.mean(), variances.sum() / len(cohorts) ** 2, pooled)

    def interval(self) -> Interval:
        """The 95% interval. Without any variance, only a value of exactly 0 has one."""
        if self.variance < _ROUNDING**2 and abs(self.value) < _ROUNDING:
            return Interval(0.0, 0.0, 0.0)
        margin = special.stdtrit(self.degrees_of_freedom, QUANTILE) * self._error
        return Interval(float(self.value), float(self.value - margin), float(self.value + margin))

    @property
    def p(self) -> float:
        """The two-sided p-value for a true value of 0."""
        return float(2 * special.stdtr(self.degrees_of_freedom, -abs(self.value) / self._error))

    @property
    def _error(self) -> float:
        return self.variance**0.5 if self.variance >= _ROUNDING**2 else np.nan


def overlap(influence: np.ndarray, scores: np.ndarray) -> float:
    """R: the variance that cross-validation adds, as a share from 0 to 1 of the usual variance.

    Args:
        influence: ``(n_patients,)``, how far each patient moves the statistic.
        scores: ``(n_patients, n_models)`` Cox score residuals of the models' predictions.
    """
    if not scores.size or not influence.any():
        return 0.0
    scores = scores - scores.mean(axis=0)
    explained = scores @ np.linalg.lstsq(scores, influence, rcond=1e-8)[0]
    return float(np.linalg.norm(explained) / np.linalg.norm(influence))


def is_cross_validated(predictions: pd.DataFrame) -> bool:
    """Whether test patients also trained models. With one test set, as in validation, none did."""
    return bool(label_groups(predictions, "repeat", "fold").any())


def label_groups(predictions: pd.DataFrame, *columns: str) -> np.ndarray:
    """Number from 0 the combinations of those of the ``columns`` that the table has."""
    labels = np.zeros(len(predictions), int)
    for column in columns:
        if column in predictions:
            codes, values = pd.factorize(predictions[column].to_numpy(), use_na_sentinel=False)
            labels = pd.factorize(labels * len(values) + codes)[0]
    return labels


def normal_scores(predictions: pd.DataFrame, column: str) -> np.ndarray:
    """Put every fold's predictions on one scale: the normal quantiles of their ranks."""
    model = label_groups(predictions, "repeat", "fold", "replicate")
    ranks = predictions[column].groupby(model).rank().to_numpy()
    return special.ndtri(ranks / (np.bincount(model)[model] + 1))
