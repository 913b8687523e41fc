"""Choosing, imputing and scaling one view's features, as its training patients dictate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from survproto.data.cohort import View
from survproto.data.features import respell
from survproto.data.scales import TRANSFORMS, detect_scale

N_QUANTILES = 128
_BLOCK_CELLS = 1 << 22  # a view is scanned in blocks of this size, never copied whole


@dataclass(frozen=True)
class Scaler:
    """Maps a view to standardised features, each patient on their own.

    Values are held to the training range, so that one wild measurement cannot decide a score, and
    an empty cell becomes the training mean.

    Attributes:
        features: The chosen features, sorted by name.
        scale: A key of ``TRANSFORMS``, or ``rank`` for rank-based normal scores.
        quantiles: ``(n_features, n)`` training quantiles from least to greatest: ``N_QUANTILES``
            for ranks, else only those two ends.
        mean: Of each feature after the transform.
        sd: Likewise.
        profile: The 1st, 25th, 50th, 75th and 99th percentile of all training values.
    """

    features: list[str]
    scale: str
    quantiles: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    profile: np.ndarray

    @classmethod
    def fit(cls, view: View, scale: str, max_features: int | None) -> Self | None:
        """Fit on the most variable features that half the patients have, if any varies."""
        if view.present.sum() < 2:
            return None
        by_name = view.features.argsort()
        width = max(1, _BLOCK_CELLS // int(view.present.sum()))
        sample = view.matrix(by_name[:: 1 + 8 * len(by_name) // width])
        measured = scale if scale in TRANSFORMS else detect_scale(sample)
        variance = np.concatenate(
            [
                _variance(TRANSFORMS[measured](view.matrix(by_name[start : start + width])))
                for start in range(0, len(by_name), width)
            ]
        )
        top = np.argsort(-variance, kind="stable")[:max_features]
        columns = by_name[np.sort(top[variance[top] > 0])]
        if not len(columns):
            return None

        values = view.matrix(columns)
        scale = "rank" if scale == "rank" else measured
        ordered = np.sort(values.T, axis=1)  # NaN sorts last
        n_seen = np.isfinite(ordered).sum(axis=1, keepdims=True)
        at = np.linspace(0, 1, N_QUANTILES if scale == "rank" else 2) * (n_seen - 1)
        quantiles = np.take_along_axis(ordered, at.round().astype(int), axis=1)
        mapped = _transform(values, scale, quantiles)
        mean, sd = np.nanmean(mapped, axis=0), np.nanstd(mapped, axis=0)
        return cls(list(view.features[columns]), scale, quantiles, mean, sd, profile(values))

    def bind(self, view: View) -> np.ndarray:
        """The view's column for each feature, or -1: by exact name, else by another spelling."""
        return view.features.get_indexer(pd.Index(respell(self.features, view.features)))

    def values(self, view: View) -> np.ndarray:
        """The raw values of the chosen features for the patients present; NaN where unmatched."""
        columns = self.bind(view)
        values = view.matrix(columns)
        values[:, columns < 0] = np.nan
        return values

    def transform(self, view: View) -> np.ndarray:
        """``(n_patients, n_features)`` float64, with zeros for patients who lack the view."""
        scores = _transform(self.values(view), self.scale, self.quantiles)
        scores -= self.mean
        scores /= self.sd
        result = np.zeros((len(view.rows), len(self.features)))
        result[view.present] = np.where(np.isnan(scores), 0, scores)
        return result


def profile(values: np.ndarray) -> np.ndarray:
    """Percentiles 1, 25, 50, 75 and 99 of a matrix, from evenly spaced rows."""
    sample = values[:: 1 + values.size // 100_000]
    return np.quantile(sample[np.isfinite(sample)], [0.01, 0.25, 0.5, 0.75, 0.99])


def _variance(values: np.ndarray) -> np.ndarray:
    """Of each column; 0 for one that is constant or more than half empty."""
    seen = np.isfinite(values)
    n = seen.sum(axis=0)
    centred = np.where(seen, values - np.fmin.reduce(values, axis=0), 0).astype(float)
    mean = centred.sum(axis=0) / n.clip(1)
    return (np.square(centred).sum(axis=0) / n.clip(1) - mean**2) * (2 * n >= len(values))


def _transform(values: np.ndarray, scale: str, quantiles: np.ndarray) -> np.ndarray:
    if scale != "rank":
        return TRANSFORMS[scale](values.clip(quantiles[:, 0], quantiles[:, -1]).astype(float))
    knots, x = torch.from_numpy(quantiles), torch.from_numpy(values).T.contiguous()
    below = torch.searchsorted(knots, x)
    # A value that equals some knots takes the middle of their run. Looking that up saves a search.
    at, run_ends = below.clamp(max=knots.shape[1] - 1), torch.searchsorted(knots, knots, right=True)
    twice_rank = below + torch.where(knots.gather(1, at) == x, run_ends.gather(1, at), below)
    n = 2 * quantiles.shape[1]
    normal = torch.special.ndtri(torch.arange(1, n + 2, dtype=torch.float64) / (n + 2))
    return np.where(np.isnan(values), np.nan, normal.numpy()[twice_rank.numpy().T])
