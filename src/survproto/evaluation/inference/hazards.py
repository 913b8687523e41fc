"""Log-rank tests and hazard ratios.

``patients`` always has one row per patient, with the columns ``time`` and ``event``. If it has a
column ``stratum``, patients are compared within their stratum only.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference.estimates import (
    Estimate,
    Z,
    is_cross_validated,
    label_groups,
    normal_scores,
    overlap,
)
from survproto.evaluation.inference.likelihood import Derivatives, PartialLikelihood
from survproto.runs.reading import has_clinical_model

OMICS_SCORE = "Omics score, per SD"
FEWEST_EVENTS = 5  # A group with fewer events is not tested.
_LARGEST_LOG_RATIO = 25
_LARGEST_MARGIN = 12  # This is how far from a log hazard ratio its limits are looked for.


class HazardRatio(NamedTuple):
    """A hazard ratio with its 95% interval and two-sided p-value. What is undefined is NaN."""

    hazard_ratio: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan


def log_rank(patients: pd.DataFrame, groups: pd.Series) -> float:
    """The log-rank p-value for groups that were not learned from these patients' outcomes.

    It is the score test of a Cox model with Efron's ties. It is NaN unless every group would expect
    ``FEWEST_EVENTS`` under equal hazards, since the chi-square distribution fails below that.
    """
    if groups.nunique() < 2:
        return np.nan
    x = pd.get_dummies(groups).to_numpy(float)
    null = PartialLikelihood(patients).derivatives(x, np.zeros(x.shape[1]))
    excess = null.scores.sum(axis=0)
    if (patients["event"].to_numpy(float) @ x - excess).min() < FEWEST_EVENTS:
        return np.nan
    variances, directions = np.linalg.eigh(null.information)
    informative = variances > 1e-6
    if not informative.any():
        return np.nan
    scores = excess @ directions[:, informative]
    return float(special.chdtrc(informative.sum(), scores**2 @ (1 / variances[informative])))


def compare_risk_groups(patients: pd.DataFrame) -> HazardRatio:
    """High against low ``risk_group``: the log-rank test, allowing for cross-validation.

    The interval holds the hazard ratios that the same score test does not reject, so it excludes 1
    exactly when p is below 0.05. Where one group has no events, only p is defined.
    """
    likelihood = PartialLikelihood(patients)
    x = np.c_[patients["risk_group"] == "high"].astype(float)
    null = likelihood.derivatives(x, np.zeros(1)) if len(x) else None
    if null is None or null.information.item() < 1e-9:
        return HazardRatio()
    try:
        (estimate,), fit = likelihood.maximise(x)
    except UndefinedMetricError:
        estimate, fit = np.nan, null
    inflation = _inflation(patients, "risk", likelihood, x, np.zeros(1), fit)

    def statistic(log_ratio: float, less: float = 0) -> float:
        scores, information, _ = likelihood.derivatives(x, np.array([log_ratio]))
        return scores.sum() / np.sqrt(inflation * max(information.item(), 1e-12)) - less

    p = float(2 * special.ndtr(-abs(statistic(0))))
    if np.isnan(estimate):
        return HazardRatio(p=p)
    low, high = (
        optimize.brentq(statistic, estimate, estimate + side * _LARGEST_MARGIN, (-side * Z,), 1e-9)
        for side in (-1, 1)
    )
    return HazardRatio(math.exp(estimate), math.exp(low), math.exp(high), p)


def cox(patients: pd.DataFrame, terms: pd.DataFrame, learned: str | None = None) -> pd.DataFrame:
    """Fit one Cox model, with Efron's ties, to the patients who have every term.

    Args:
        patients: Their outcomes.
        terms: One numeric column for each term, in the order of ``patients``.
        learned: The column of ``patients`` whose predictions the first term is made from, if any.
            That term's interval and p-value then allow for cross-validation.

    Returns:
        For each ``term``: ``patients``, ``events``, ``hazard_ratio`` with its 95% Wald interval
        ``low`` to ``high``, ``p``, and ``ph_p`` from the test of proportional hazards.

    Raises:
        UndefinedMetricError: If the model has no finite estimate.
    """
    complete = terms.notna().all(axis=1).to_numpy()
    patients, x = patients[complete], terms.to_numpy(float)[complete]
    likelihood = PartialLikelihood(patients)
    coefficients, fit = likelihood.maximise(x)
    variance = np.diag(np.linalg.inv(fit.information)).copy()
    if learned:
        variance[0] *= _inflation(patients, learned, likelihood, x, coefficients, fit)
    margin = Z * np.sqrt(variance)
    if (np.abs(coefficients) + margin).max() > _LARGEST_LOG_RATIO:
        raise UndefinedMetricError("a hazard ratio is extreme, as when one unit is a huge step")
    return pd.DataFrame(
        {
            "term": terms.columns,
            "patients": len(patients),
            "events": patients["event"].sum(),
            "hazard_ratio": np.exp(coefficients),
            "low": np.exp(coefficients - margin),
            "high": np.exp(coefficients + margin),
            "p": special.chdtrc(1, coefficients**2 / variance),
            "ph_p": _proportional_hazards(patients, fit),
        }
    )


def omics_effect(patients: pd.DataFrame, adjusters: pd.DataFrame) -> pd.DataFrame:
    """The row of ``cox`` for one standard deviation of ``omics_score``, given the ``adjusters``.

    Each fold is a stratum, because a prediction's zero differs from one fold's model to the next.
    """
    score = patients["omics_score"]
    if not score.std() > 0:
        raise UndefinedMetricError("the omics score is the same for every patient")
    terms = pd.concat([(score / score.std()).rename(OMICS_SCORE), adjusters], axis=1)
    by_fold = patients.assign(stratum=label_groups(patients, "fold", "stratum"))
    return cox(by_fold, terms, learned="omics_score").iloc[:1]


def log_ratio_per_sd(patients: pd.DataFrame) -> Estimate:
    """The log hazard ratio per standard deviation of one model's ``risk``, or NaN."""
    try:
        (coefficient,), fit = PartialLikelihood(patients).maximise(np.c_[patients["risk"]])
    except UndefinedMetricError:
        return Estimate(np.nan, np.nan, np.nan)
    spread = patients["risk"].std()
    return Estimate(coefficient * spread, spread**2 / fit.information.item(), np.inf)


def clinical_model(patients: pd.DataFrame) -> pd.DataFrame:
    """The clinical-only model's risk as a term, standardised in each fold; none if constant."""
    if not has_clinical_model(patients):
        return patients[[]]
    term = standardised_in_folds(patients, "clinical_risk").to_frame()
    return term.loc[:, term.any()]


def standardised_in_folds(patients: pd.DataFrame, column: str) -> pd.Series:
    """A prediction with mean 0 and sd 1 in each fold, or 0 in a fold where it is constant."""
    by_fold = patients[column].groupby(patients["fold"])
    spread = by_fold.transform("std")
    return ((patients[column] - by_fold.transform("mean")) / spread.where(spread > 1e-12)).fillna(0)


def _inflation(
    patients: pd.DataFrame,
    learned: str,
    likelihood: PartialLikelihood,
    x: np.ndarray,
    coefficients: np.ndarray,
    fit: Derivatives,
) -> float:
    """The factor by which cross-validation multiplies the variance of the first coefficient."""
    if not is_cross_validated(patients):
        return 1.0
    with_prediction = np.c_[normal_scores(patients, learned), x[:, 1:]]
    pull = likelihood.derivatives(with_prediction, np.r_[0, coefficients[1:]])
    influence, scores = (each.scores @ np.linalg.pinv(each.information)[0] for each in (fit, pull))
    return 1 + overlap(influence, np.c_[scores])


def _proportional_hazards(patients: pd.DataFrame, fit: Derivatives) -> np.ndarray:
    """Grambsch and Therneau's test of the scaled Schoenfeld residuals against the rank of time."""
    event = patients["event"].to_numpy(bool)
    rank = patients["time"][event].rank().to_numpy() - (event.sum() + 1) / 2
    covariance = np.linalg.inv(fit.information)
    if not rank.any():
        return np.full(len(covariance), np.nan)
    trend = rank @ fit.schoenfeld[event] @ covariance
    return special.chdtrc(1, event.sum() * trend**2 / (np.diag(covariance) * (rank @ rank)))
