"""Choosing, imputing and scaling one view's features, by what its training patients show."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survproto.data.cohort import View
from survproto.data.features import respell
from survproto.data.scales import TRANSFORMS, detect_scale
from survproto.preprocessing.knots import (
    MIN_GROUP,
    column_moments,
    interpolate,
    normal_score_knots,
    z_score_knots,
)

MIN_PATIENTS = 4
_BLOCK_CELLS = 1 << 22  # A view is scanned in blocks of this size, and never copied whole.


@dataclass(frozen=True)
class Scaler:
    """Maps a view to standardised features, each patient on their own.

    It holds summaries of groups of patients, and no value that was measured in any one of them.

    Attributes:
        features: The chosen features, sorted by name.
        scale: The key of ``TRANSFORMS`` that is applied first.
        ranks: Whether the features become normal scores, instead of z-scores.
        knots: ``(n_features, n_knots)`` increasing values after the transform.
        scores: The standardised value at each knot.
        percentiles: The rounded 1st, 25th, 50th, 75th and 99th percentile of all training values.
    """

    features: list[str]
    scale: str
    ranks: bool
    knots: np.ndarray
    scores: np.ndarray
    percentiles: np.ndarray

    @classmethod
    def fit(cls, view: View, scale: str, max_features: int | None) -> Self | None:
        """Fit on the most variable features, or return ``None`` if no feature is usable."""
        if view.present.sum() < MIN_PATIENTS:
            return None
        by_name = view.features.argsort()
        width = max(1, _BLOCK_CELLS // int(view.present.sum()))
        sample = view.matrix(by_name[:: 1 + 8 * len(by_name) // width])
        measured = scale if scale in TRANSFORMS else detect_scale(sample)
        blocks = (view.matrix(by_name[at : at + width]) for at in range(0, len(by_name), width))
        spread = np.concatenate(
            [column_moments(TRANSFORMS[measured](block))[1] * usable(block) for block in blocks]
        )
        top = np.argsort(-spread, kind="stable")[:max_features]
        columns = by_name[np.sort(top[spread[top] > 0])]
        if not len(columns):
            return None
        values, ranks = view.matrix(columns), scale == "rank"
        transformed = TRANSFORMS[measured](values.astype(float))
        knots, scores = (normal_score_knots if ranks else z_score_knots)(transformed)
        features = list(view.features[columns])
        return cls(features, measured, ranks, knots, scores, percentiles(values))

    def bind(self, view: View) -> np.ndarray:
        """The view's column for each feature, or -1 where it has none under any spelling."""
        return view.features.get_indexer(pd.Index(respell(self.features, view.features)))

    def values(self, view: View) -> np.ndarray:
        """The raw values of the chosen features for the patients present; NaN where unmatched."""
        columns = self.bind(view)
        values = view.matrix(columns)
        values[:, columns < 0] = np.nan
        return values

    def prepared(self, values: np.ndarray) -> np.ndarray:
        """Raw values in the units of the knots."""
        return TRANSFORMS[self.scale](values.astype(float))

    def transform(self, view: View) -> np.ndarray:
        """``(n_patients, n_features)`` float64. Empty cells and absent patients get the mean, 0."""
        scores = interpolate(self.prepared(self.values(view)), self.knots, self.scores)
        result = np.zeros((len(view.rows), len(self.features)))
        result[view.present] = np.where(np.isnan(scores), 0, scores)
        return result


def usable(values: np.ndarray) -> np.ndarray:
    """Which columns are at least half filled, and vary in more than a few patients.

    The mean of a feature that is zero in all patients but one would give that patient's value away.
    """
    n_seen = np.isfinite(values).sum(axis=0)
    above_least = (values > np.fmin.reduce(values, axis=0)).sum(axis=0)
    below_greatest = (values < np.fmax.reduce(values, axis=0)).sum(axis=0)
    varies = np.minimum(above_least, below_greatest) >= np.minimum(MIN_GROUP, n_seen // 2)
    return varies & (2 * n_seen >= len(values)) & (n_seen >= MIN_PATIENTS)


def percentiles(values: np.ndarray) -> np.ndarray:
    """Percentiles 1, 25, 50, 75 and 99 of evenly spaced rows, to two significant digits."""
    sample = values[:: 1 + values.size // 100_000]
    exact = np.quantile(sample[np.isfinite(sample)], [0.01, 0.25, 0.5, 0.75, 0.99])
    return np.array([float(f"{value:.2g}") for value in exact])
