"""One ridge Cox model of several cancers, each with its own risk sets, on any choice of genes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survproto.priors.summaries import ViewSummary

PENALTY = 0.003  # per event and per feature, on normal scores
# In most solid tumours the slope below is near 1, and in blood cancers it is 0.1 to 0.45.
NO_AGREEMENT, FULL_AGREEMENT = 0.35, 0.7


@dataclass(frozen=True)
class PooledView:
    """The summaries of one view, on the union of their features.

    Attributes:
        keys: The ``feature_key`` of each feature.
        score: The cancers' weighted mean score vector.
        loadings: Their loadings side by side, scaled so that ``L Lᵀ`` is their mean correlation.
    """

    keys: pd.Index
    score: np.ndarray
    loadings: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[ViewSummary], weights: np.ndarray) -> Self:
        """Pool the cancers.

        Most may have only a core of the genes. Their values for the other genes are predicted from
        that core, by the correlations in the cancers that have far more.
        """
        positions, keys = pd.factorize(np.array([key for p in parts for key in p.keys], object))
        rows = np.split(positions, np.cumsum([len(part.keys) for part in parts[:-1]]))
        values = np.zeros((len(keys), len(parts), parts[0].values.shape[1]), np.float32)
        measured = np.zeros(values.shape[:2], dtype=bool)
        for c, (part, own) in enumerate(zip(parts, rows, strict=True)):
            values[own, c], measured[own, c] = part.values, True
        core = measured.mean(axis=1) > 0.5
        n_core = measured[core].sum(axis=0)
        if (wide := (2 * n_core > core.sum()) & (2 * n_core < measured.sum(axis=0))).any():
            basis = _side_by_side(values[:, wide], weights[wide])
            factors = _ridge(basis[core], values[core].reshape(core.sum(), -1), 1.0)
            predicted = (basis @ factors.astype(np.float32)).reshape(values.shape)
            np.copyto(values, predicted, where=~measured[..., None])
        score = values[..., 0] @ (weights / weights.sum())
        return cls(pd.Index(keys), score, _side_by_side(values, weights))

    def rows(self, keys: Sequence[str]) -> np.ndarray:
        """The row of each of these features, or -1 for one that no cancer has."""
        return self.keys.get_indexer(pd.Index(keys))

    def coefficients(self, rows: np.ndarray) -> np.ndarray:
        """The pooled model on these features alone: ``(L Lᵀ + λI)⁻¹ score``, by Woodbury's rule."""
        known, result = rows >= 0, np.zeros(len(rows))
        score, loadings = self.score[rows[known]], self.loadings[rows[known]]
        penalty = 1 + PENALTY * known.sum()
        result[known] = (score - loadings @ _ridge(loadings, score, penalty)) / penalty
        return result

    def agreement(self, rows: np.ndarray, x: np.ndarray) -> float:
        """From 0 to 1, how far some patients' standardised features correlate as the cancers' do.

        It rises with the slope of their correlations on the cancers' correlations. It
        needs no outcomes, and is low for blood cancers, proteins and simulated data.
        """
        loadings, x = self.loadings[rows[rows >= 0]], x[:, rows >= 0].astype(np.float32)
        diagonal = np.square(loadings).sum(axis=1)
        shared = np.square(x @ loadings).sum() / len(x) - diagonal @ np.square(x).mean(axis=0)
        expected = np.square(loadings.T @ loadings).sum() - diagonal @ diagonal
        return float(
            np.interp(shared / max(expected, 1e-6), [NO_AGREEMENT, FULL_AGREEMENT], [0, 1])
        )


def _side_by_side(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scales = np.sqrt(weights / weights.sum()).astype(np.float32)
    return (values[..., 1:] * scales[:, None]).reshape(len(values), -1)


def _ridge(x: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    x = x.astype(float)
    return np.linalg.solve(x.T @ x + penalty * np.eye(x.shape[1]), x.T @ y)
