"""The mean C-index over folds, and differences in it, with their variance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from survproto.concordance import PAPER_HORIZONS
from survproto.evaluation.inference.estimates import (
    Estimate,
    Interval,
    is_cross_validated,
    label_groups,
    normal_scores,
    overlap,
)
from survproto.evaluation.inference.likelihood import PartialLikelihood
from survproto.evaluation.inference.pairs import count_pairs

_MODEL = ("repeat", "fold", "replicate")


@dataclass(frozen=True, eq=False)
class Concordance:
    """A share of correctly ranked pairs. Subtracting two gives their paired difference.

    Attributes:
        value: The mean over folds; NaN if no fold has a comparable pair.
        influence: ``(n_patients,)``, how far each patient moves the value, over all their repeats.
            Patients are in the order of their ids.
        scores: ``(n_patients, n_models)`` Cox score residuals; no columns in external validation.
        small_sample: The factor that removes the excess from counting each pair for both of its
            patients. It is near 1 unless folds are small.
        n_events: The number of patients with an event.
    """

    value: float
    influence: np.ndarray
    scores: np.ndarray
    small_sample: float
    n_events: int

    def __sub__(self, other: Self) -> Estimate:
        return replace(
            self,
            value=self.value - other.value,
            influence=self.influence - other.influence,
            scores=np.hstack([self.scores, other.scores]),
        )._estimate()

    def interval(self) -> Interval:
        """The 95% interval, which is symmetric on the logit scale."""
        return Interval(self.value, *special.expit(self.logit().interval()[1:]).tolist())

    def logit(self) -> Estimate:
        """The value on the logit scale, which is undefined for a value of 0 or 1."""
        if not 0 < self.value < 1:
            return Estimate(np.nan, np.nan, np.nan)
        # The part of a risk that tracks the outcome is not noise from training, and so adds no
        # variance. Greiner's relation gives the correlation that a C-index stands for.
        found = self._estimate(unstable=1 - np.sin(np.pi * max(self.value - 0.5, 0)) ** 2)
        slope = 1 / (self.value * (1 - self.value))
        return replace(found, value=special.logit(self.value), variance=found.variance * slope**2)

    def _estimate(self, unstable: float = 1.0) -> Estimate:
        added = unstable * overlap(self.influence, self.scores)
        # The excess that ``small_sample`` removes is noise, so it has lowered the overlap already.
        factor = self.small_sample + min(added, self.small_sample)
        return Estimate(self.value, factor * self.influence @ self.influence, self.n_events - 1)


def c_index(predictions: pd.DataFrame, risk: str = "risk") -> Concordance:
    """Harrell's C in each fold, averaged over the folds that have a comparable pair.

    Args:
        predictions: Rows of ``predictions.csv``. A column ``replicate`` tells apart several models
            of one fold, whose scores are averaged.
        risk: The column to score.
    """
    return _concordance(predictions, predictions, risk)


def c_index_within_cohorts(predictions: pd.DataFrame, risk: str = "risk") -> Concordance:
    """The C-index of each stratum of a fold on its own, averaged over strata and then folds."""
    return _concordance(predictions, predictions, risk, average_over=("stratum",))


def c_index_within_sites(predictions: pd.DataFrame, risk: str = "risk") -> Concordance:
    """The C-index of each fold's pairs from one hospital and cohort, pooled over hospitals."""
    known = predictions.dropna(subset="site")
    return _concordance(predictions, known, risk, pair_within=("stratum", "site"))


def paper_auc(predictions: pd.DataFrame, risk: str = "risk") -> Concordance:
    """The papers' AUC, which is the C-index of "event before the horizon" pooled over horizons."""
    time, event = predictions["time"], predictions["event"]
    rows = pd.concat(
        predictions.assign(horizon=day, time=time > day, event=time < day)[
            (time > day) | (event & (time < day))
        ]
        for day in PAPER_HORIZONS
    )
    return _concordance(predictions, rows, risk, pair_within=("horizon",))


def _concordance(
    predictions: pd.DataFrame,
    rows: pd.DataFrame,
    risk: str,
    pair_within: tuple[str, ...] = (),
    average_over: tuple[str, ...] = (),
) -> Concordance:
    """Score ``rows``, which are made from ``predictions``, by the infinitesimal jackknife.

    A block is the part of a fold that gets a C-index of its own. Pairs stay within a block, and
    within the values of ``pair_within``.
    """
    patients = pd.Index(sorted(set(predictions["patient"].to_numpy())), dtype=object)
    block = label_groups(rows, *_MODEL, *average_over)
    pairs = count_pairs(
        rows[risk].to_numpy(float),
        rows["time"].to_numpy(float),
        rows["event"].to_numpy(bool),
        label_groups(rows, *_MODEL, *average_over, *pair_within),
    )
    n_pairs = np.bincount(block, pairs.earlier)
    if not n_pairs.any():
        return Concordance(np.nan, np.zeros(len(patients)), np.zeros((len(patients), 0)), 1, 0)
    first_row, scored = np.unique(block, return_index=True)[1], n_pairs > 0
    fold = label_groups(rows, "repeat", "fold")[first_row]
    part = label_groups(rows, *average_over)[first_row]
    weight = scored / np.bincount(fold, scored).clip(1)[fold] / len(np.unique(fold[scored]))
    per_pair = weight / n_pairs.clip(1)
    contribution = per_pair * np.bincount(block, pairs.concordant) / 2
    # A fold's own C-index would leave no residual where the fold has a single event.
    expected = (np.bincount(part, contribution) / np.bincount(part, weight).clip(1e-300))[part]

    owner = patients.get_indexer(rows["patient"])
    residual = pairs.concordant - expected[block] * (pairs.earlier + pairs.later)
    influence = np.bincount(owner, per_pair[block] * residual, len(patients))
    # Gehan's variance of a useless risk, over what the influences would add up to for that risk.
    net = np.square(np.bincount(owner, per_pair[block] * (pairs.earlier - pairs.later))).sum()
    same_pairs = fold * (part.max() + 1) + part  # Replicates of a block rank the same pairs.
    own = per_pair @ np.bincount(same_pairs, weight)[same_pairs]
    return Concordance(
        float(contribution.sum()),
        influence,
        _score_residuals(predictions, risk, patients),
        (net + own) / (net + 4 * own),
        len(np.unique(owner[pairs.earlier > 0])),
    )


def _score_residuals(predictions: pd.DataFrame, risk: str, patients: pd.Index) -> np.ndarray:
    """How each patient's outcome pulls on a model that ranks patients as ``risk`` does."""
    if not is_cross_validated(predictions):
        return np.zeros((len(patients), 0))
    strata = label_groups(predictions, "repeat", "replicate", "stratum")
    likelihood = PartialLikelihood(predictions, strata)
    scores = likelihood.derivatives(np.c_[normal_scores(predictions, risk)], np.zeros(1)).scores
    return np.c_[np.bincount(patients.get_indexer(predictions["patient"]), scores[:, 0])]
