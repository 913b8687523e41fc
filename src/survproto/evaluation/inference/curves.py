"""Kaplan–Meier curves, and predicted survival set against them.

``patients`` always has one row per patient, with the columns ``time`` and ``event``.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from survproto.evaluation.inference.estimates import QUANTILE

_CALIBRATION_GROUPS, _SMALLEST_GROUP = 5, 15


def kaplan_meier(patients: pd.DataFrame, times: np.ndarray | None = None) -> pd.DataFrame:
    """The curve with a pointwise log-log 95% band, by default at 0 and at every patient's time.

    That band does not exist where the curve is 1 or 0. Before the first event, the lower limit is
    the exact binomial one for the patients still followed. After the curve has fallen to 0, the
    upper limit stays where it was.

    Returns:
        The columns ``time``, ``survival``, ``low`` and ``high``.
    """
    time, censored = patients["time"].to_numpy(float), ~patients["event"].to_numpy(bool)
    fit = stats.ecdf(stats.CensoredData.right_censored(time, censored)).sf
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        band = fit.confidence_interval(2 * QUANTILE - 1, method="log-log")
    steps = np.c_[fit.probabilities, band.low.probabilities, band.high.probabilities]
    curve = pd.DataFrame(np.vstack([np.ones(3), steps]), columns=["survival", "low", "high"])
    curve["high"] = (
        curve["high"].where(curve["survival"].between(0, 1, "neither")).ffill().fillna(1)
    )
    times = np.union1d(0, time) if times is None else times
    curve = curve.iloc[np.searchsorted(fit.quantiles, times, side="right")].reset_index(drop=True)
    n_followed = len(time) - np.searchsorted(np.sort(time), times)
    exact = (1 - QUANTILE) ** (1 / n_followed.clip(1))
    curve["low"] = curve["low"].fillna(0).mask(curve["survival"] == 1, exact)
    return curve.assign(time=times)[["time", "survival", "low", "high"]]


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
        _, survival, low, high = kaplan_meier(group, np.array([day])).iloc[0]
        if group["time"].max() >= day or survival == 0:
            rows.append((len(group), group["predicted"].mean(), survival, low, high))
    return pd.DataFrame(rows, columns=["patients", "predicted", "observed", "low", "high"])
