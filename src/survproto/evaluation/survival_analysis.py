"""Kaplan–Meier curves, log-rank tests, Cox tables and calibration, on statsmodels.

``patients`` is always a frame with one row per patient and the columns ``time`` and ``event``.
If it has a column ``stratum``, tests and Cox models compare patients within their stratum only.
"""

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg, PHRegResults
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

from survproto.errors import UndefinedMetricError

_Z = stats.norm.ppf(0.975)
_MOST_EVENT_TIMES = 500  # PHReg loops in Python over the distinct event times
_NEWTON_STEPS = 20
_LARGEST_LOG_RATIO = 25
_CALIBRATION_GROUPS, _SMALLEST_GROUP = 5, 15


def kaplan_meier(patients: pd.DataFrame) -> pd.DataFrame:
    """The curve at 0, at each event and at the last follow-up, with a pointwise log-log 95% band.

    Returns:
        The columns ``time``, ``survival``, ``low`` and ``high``.
    """
    fit = SurvfuncRight(patients["time"].to_numpy(), patients["event"].to_numpy(float))
    survival = fit.surv_prob
    with np.errstate(all="ignore"):
        power = np.exp(-_Z * fit.surv_prob_se / (survival * np.log(survival)))
        steps = np.c_[fit.surv_times, survival, survival**power, survival ** (1 / power)]
    steps = np.vstack([[0, 1, 1, 1], steps])
    last = [patients["time"].max(), *steps[-1, 1:]]
    return pd.DataFrame(np.vstack([steps, last]), columns=["time", "survival", "low", "high"])


def log_rank(patients: pd.DataFrame, groups: pd.Series) -> float:
    """The p-value of the log-rank test, or NaN if the groups cannot be compared."""
    codes, levels = pd.factorize(groups)
    if len(levels) < 2:
        return np.nan
    time, event = patients["time"].to_numpy(), patients["event"].to_numpy(float)
    try:
        statistic, _ = survdiff(time, event, codes, strata=_strata(patients))
    except np.linalg.LinAlgError:
        return np.nan
    return float(stats.chi2.sf(statistic, len(levels) - 1))


def cox(patients: pd.DataFrame, terms: pd.DataFrame) -> pd.DataFrame:
    """Fit one Cox model, with Efron's ties, to the patients who have every term.

    Returns:
        For each ``term``: ``patients``, ``events``, ``hazard_ratio`` with its 95% Wald interval
        ``low`` to ``high``, ``p``, and ``ph_p`` from the test of proportional hazards.
    """
    complete = terms.notna().all(axis=1).to_numpy()
    patients, x = patients[complete], terms.to_numpy(float)[complete]
    event = patients["event"].to_numpy(bool)
    if event.sum() <= x.shape[1]:
        raise UndefinedMetricError(f"there are too few events ({event.sum()})")
    x = x - x.mean(axis=0)
    if np.linalg.matrix_rank(x) < x.shape[1]:
        raise UndefinedMetricError("a factor is constant, or follows from the others")
    time = _coarsen(patients["time"].to_numpy(), event)
    fit = _maximise(PHReg(time, x, event.astype(int), ties="efron", strata=_strata(patients)))
    if np.abs(fit.conf_int()).max() > _LARGEST_LOG_RATIO:
        raise UndefinedMetricError("a hazard ratio is extreme, as when one unit is a huge step")
    low, high = np.exp(fit.conf_int()).T
    return pd.DataFrame(
        {
            "term": terms.columns,
            "patients": len(patients),
            "events": event.sum(),
            "hazard_ratio": np.exp(fit.params),
            "low": low,
            "high": high,
            "p": fit.pvalues,
            "ph_p": _proportional_hazards(fit, time, event),
        }
    )


def calibration(patients: pd.DataFrame, predicted: pd.Series, day: float) -> pd.DataFrame:
    """Mean predicted survival at ``day`` beside Kaplan–Meier's, in up to five groups of equal size.

    Returns:
        ``patients``, ``predicted``, ``observed``, ``low`` and ``high`` for each group that was
        followed until that day.
    """
    known = patients.assign(predicted=predicted).dropna(subset="predicted")
    n_groups = np.clip(len(known) // _SMALLEST_GROUP, 1, _CALIBRATION_GROUPS)
    rank = known["predicted"].rank(method="first") - 1
    rows = []
    for _, group in known.groupby((rank * n_groups // len(known)).to_numpy()):
        curve = kaplan_meier(group)
        _, survival, low, high = curve[curve["time"] <= day].iloc[-1]
        if group["time"].max() >= day or survival == 0:
            rows.append((len(group), group["predicted"].mean(), survival, low, high))
    return pd.DataFrame(rows, columns=["patients", "predicted", "observed", "low", "high"])


def _strata(patients: pd.DataFrame) -> np.ndarray | None:
    return pd.factorize(patients["stratum"])[0] if "stratum" in patients else None


def _coarsen(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Tie neighbouring times where there are very many, which barely moves a hazard ratio."""
    distinct = np.unique(time[event])
    if len(distinct) <= _MOST_EVENT_TIMES:
        return time
    edges = distinct[np.linspace(0, len(distinct), _MOST_EVENT_TIMES, endpoint=False, dtype=int)]
    return np.searchsorted(edges, time, side="right").astype(float)


def _maximise(model: PHReg) -> PHRegResults:
    """Newton's method with short steps. ``PHReg.fit`` overshoots on a rare, strong factor."""
    beta = np.zeros(model.exog.shape[1])
    scale = np.outer(*[model.exog.std(axis=0)] * 2)
    for _ in range(_NEWTON_STEPS):
        information = -model.hessian(beta)
        if not np.isfinite(information).all() or np.linalg.eigvalsh(information / scale)[0] < 1e-6:
            break
        covariance = np.linalg.inv(information)
        step = covariance @ model.score(beta)
        reach = np.ptp(model.exog @ step)
        beta = beta + step / max(1, reach / 2)
        if reach < 1e-4:
            return PHRegResults(model, beta, covariance)
    raise UndefinedMetricError(
        "the Cox model has no finite estimate, as when one group has no events"
    )


def _proportional_hazards(fit: PHRegResults, time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Grambsch and Therneau's test of the scaled Schoenfeld residuals against the rank of time."""
    rank = stats.rankdata(time[event])
    rank -= rank.mean()
    covariance = fit.cov_params()
    if not rank.any():
        return np.full(len(covariance), np.nan)
    trend = rank @ fit.schoenfeld_residuals[event] @ covariance
    return stats.chi2.sf(event.sum() * trend**2 / (np.diag(covariance) * (rank @ rank)), 1)
