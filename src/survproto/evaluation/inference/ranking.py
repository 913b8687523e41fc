"""Mean C-indices and AUCs over folds, and differences in them, with their variance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from survproto.concordance import PAPER_HORIZONS
from survproto.evaluation.inference.curves import LifeTable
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
FALSE_POSITIVE_RATES = np.linspace(0, 1, 501)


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
    """The C-index of "event before the horizon", pooled over the horizons of 1, 5 and 10 years."""
    time, event = predictions["time"], predictions["event"]
    rows = pd.concat(
        predictions.assign(horizon=day, time=time > day, event=time < day)[
            (time > day) | (event & (time < day))
        ]
        for day in PAPER_HORIZONS
    )
    return _concordance(predictions, rows, risk, pair_within=("horizon",))


def uno_c(predictions: pd.DataFrame, risk: str = "risk", *, day: float) -> Concordance:
    """Uno's C of the events before a day. Joined cohorts are scored one by one and averaged."""
    early = predictions["event"] & (predictions["time"] < day)
    rows = predictions.assign(event=early * _censoring_weights(predictions) ** 2)
    return _concordance(predictions, rows, risk, average_over=("stratum",))


def time_dependent_auc(predictions: pd.DataFrame, risk: str = "risk", *, day: float) -> Concordance:
    """The area under ``roc_curve``: events up to a day against the patients followed past it."""
    rows = _cases_and_controls(predictions, day)
    return _concordance(predictions, rows, risk, average_over=("stratum",))


def roc_curve(predictions: pd.DataFrame, day: float) -> np.ndarray:
    """The cumulative/dynamic sensitivity at each of ``FALSE_POSITIVE_RATES``.

    Each fold, and each joined cohort in it, has a curve of its own. These are averaged vertically.
    """
    rows, curves = _cases_and_controls(predictions, day), {}
    rows["cohort"] = label_groups(rows, "stratum")
    for block, own in rows.groupby(["repeat", "fold", "cohort"]):
        cut_off = np.unique(-own["risk"].to_numpy(), return_inverse=True)[1]
        controls, cases = (
            np.r_[0, np.bincount(cut_off, own[c]).cumsum()] for c in ("time", "event")
        )
        if cases[-1] and controls[-1]:
            curves[block] = np.interp(
                FALSE_POSITIVE_RATES, controls / controls[-1], cases / cases[-1]
            )
    if not curves:
        return np.full(len(FALSE_POSITIVE_RATES), np.nan)
    return pd.DataFrame(curves).T.groupby(level=[0, 1]).mean().mean().to_numpy()


def _cases_and_controls(predictions: pd.DataFrame, day: float) -> pd.DataFrame:
    """Cases get the time 0 and their weight as ``event``. Controls get the time 1."""
    control = predictions["time"] > day
    case = predictions["event"] & ~control
    rows = predictions.assign(time=control * 1.0, event=case * _censoring_weights(predictions))
    return rows[case | control].copy()


def _censoring_weights(predictions: pd.DataFrame) -> np.ndarray:
    """One over each patient's chance of being followed until their own time, in their cohort."""
    cohorts, weights = label_groups(predictions, "repeat", "stratum"), np.ones(len(predictions))
    for cohort in np.unique(cohorts):
        own = predictions.loc[cohorts == cohort, ["time", "event"]]
        weights[cohorts == cohort] /= LifeTable.of(own).still_followed(own["time"].to_numpy())
    return weights


def _concordance(
    predictions: pd.DataFrame,
    rows: pd.DataFrame,
    risk: str,
    pair_within: tuple[str, ...] = (),
    average_over: tuple[str, ...] = (),
) -> Concordance:
    """Score ``rows``, which are made from ``predictions``, by the infinitesimal jackknife.

    A block is the part of a fold that gets a C-index of its own. Pairs stay within a block, and
    within the values of ``pair_within``. The column ``event`` may hold weights for the pairs.
    """
    patients = pd.Index(sorted(set(predictions["patient"].to_numpy())), dtype=object)
    block = label_groups(rows, *_MODEL, *average_over)
    risks, time, event = (rows[column].to_numpy(float) for column in (risk, "time", "event"))
    groups = label_groups(rows, *_MODEL, *average_over, *pair_within)
    pairs = count_pairs(risks, time, event, groups)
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
    mean_weight = np.bincount(block, pairs.earlier * event) / n_pairs.clip(1)
    own = (per_pair * mean_weight) @ np.bincount(same_pairs, weight)[same_pairs]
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
