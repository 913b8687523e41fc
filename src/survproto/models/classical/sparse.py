"""Restating a linear score in a few features, so that scoring it needs no other feature."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from survproto.data.cohort import Cohort
from survproto.preprocessing.omics import Scaler
from survproto.preprocessing.pipeline import Preprocessor

MAX_PATIENTS = 2000  # The score has no noise, so more patients would only slow the regression.
_CONSTRAINT = 1e6  # A penalty this heavy holds a sum of coefficients at 0.


@dataclass(frozen=True, eq=False)
class Candidates:
    """The features that a score may be restated in, as standardised for some training patients.

    Attributes:
        preprocessor: What standardised them.
        x: ``(n_patients, n_features)``, all views side by side, centred.
        views: The name of each column's view.
    """

    preprocessor: Preprocessor
    x: np.ndarray
    views: np.ndarray

    @classmethod
    def of(cls, preprocessor: Preprocessor, patients: Cohort) -> Self:
        """Standardise the patients' features."""
        x = np.hstack([view.numpy() for view in preprocessor.transform(patients).views])
        return cls(preprocessor, x - x.mean(axis=0), view_of_columns(preprocessor))

    def regress(
        self,
        score: np.ndarray,
        columns: np.ndarray,
        shrinkage: float,
        balanced: np.ndarray | None = None,
    ) -> np.ndarray:
        """The ridge regression of a score on some columns.

        Args:
            score: One value for each patient.
            columns: The positions of the features.
            shrinkage: The penalty, relative to the variance of a standardised feature.
            balanced: ``(n_constraints, n_features)``. Each row's product with the result is 0.
        """
        x = self.x[:, columns]
        held = x[:0] if balanced is None else balanced[:, columns]
        gram = x.T @ x / len(x) + shrinkage * np.eye(len(columns)) + _CONSTRAINT * held.T @ held
        return np.linalg.solve(gram, x.T @ score / len(x))

    def select(
        self, score: np.ndarray, n_features: int, shrinkage: float, given: np.ndarray | None = None
    ) -> np.ndarray:
        """Forward selection: each step adds the column that best follows what is left of a score.

        This is orthogonal matching pursuit (Pati et al. 1993) with a ridge penalty. The penalty
        leaves part of a strong signal unexplained, so that several features come to measure it.

        Args:
            score: One value for each patient.
            n_features: How many columns to end with, if there are so many.
            shrinkage: As in ``regress``.
            given: The columns to start from.
        """
        chosen = np.zeros(0, int) if given is None else given
        while len(chosen) < min(n_features, self.x.shape[1]):
            fitted = self.x[:, chosen] @ self.regress(score, chosen, shrinkage)
            gains = np.abs((score - fitted) @ self.x)
            gains[chosen] = -1
            chosen = np.append(chosen, gains.argmax())
        return chosen


def sample_rows(train: Cohort) -> np.ndarray:
    """The positions of at most ``MAX_PATIENTS`` evenly spaced patients."""
    return np.arange(0, len(train), 1 + len(train) // MAX_PATIENTS)


def view_of_columns(preprocessor: Preprocessor) -> np.ndarray:
    """The view of each omics column, when all views stand side by side."""
    widths = [len(scaler.features) for scaler in preprocessor.scalers.values()]
    return np.repeat(list(preprocessor.scalers), widths)


def refitted(scaler: Scaler, kept: np.ndarray, train: Cohort, name: str, normalise: bool) -> Scaler:
    """A scaler of only the ``kept`` features of the view ``name``.

    With ``normalise``, a sample is normalised by those features alone.
    """
    narrow = replace(scaler, features=np.array(scaler.features)[kept].tolist(), reliance=None)
    fitted = narrow.adapted(train.views[name], scaler.normaliser.scale, normalise)
    assert fitted, "These features were usable in the same patients."
    return fitted
