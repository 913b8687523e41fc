"""Predicted survival at one day, set against what was observed.

``patients`` always has one row per patient, and ``predicted`` holds their probabilities of
surviving that day. Patients without a probability are left out.
"""

import numpy as np
import pandas as pd

from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference.curves import LifeTable, group_inflation, kaplan_meier
from survproto.evaluation.inference.estimates import Estimate, Interval, label_groups
from survproto.evaluation.inference.hazards import cox

_MOST_GROUPS, _SMALLEST_GROUP = 5, 15
_NEAREST = 1e-12  # Probabilities stay this far from 0 and 1, where the log hazard is infinite.


def calibration(patients: pd.DataFrame, predicted: pd.Series, day: float) -> pd.DataFrame:
    """Mean predicted survival beside Kaplan–Meier's, in up to five groups of equal size.

    Returns:
        ``patients``, ``predicted``, ``observed``, ``low`` and ``high`` for each group that was
        followed until that day.
    """
    n_groups = np.clip(predicted.count() // _SMALLEST_GROUP, 1, _MOST_GROUPS)
    groups = (predicted.rank(method="first") - 1) * n_groups // predicted.count()
    rows = []
    for name, inflation in group_inflation(patients, groups).sort_index().items():
        group = patients[groups == name]
        _, survival, low, high = kaplan_meier(group, np.array([day]), inflation).iloc[0]
        if group["time"].max() >= day or survival == 0:
            rows.append((len(group), predicted[groups == name].mean(), survival, low, high))
    return pd.DataFrame(rows, columns=["patients", "predicted", "observed", "low", "high"])


def calibration_slope(patients: pd.DataFrame, predicted: pd.Series, day: float) -> Interval:
    """The Cox coefficient of the predicted log cumulative hazard, with follow-up cut at the day.

    It is 1 for accurate probabilities, and below 1 if they are too extreme. Each fold is a stratum,
    because each fold's model has a baseline hazard of its own.
    """
    cut = patients.assign(
        event=patients["event"] & (patients["time"] <= day),
        stratum=label_groups(patients, "fold", "stratum"),
    )
    log_hazard = np.log(-np.log(predicted.clip(_NEAREST, 1 - _NEAREST)))
    try:
        row = cox(cut, log_hazard.to_frame(), learned="risk").iloc[0]
    except UndefinedMetricError:
        return Interval(np.nan, np.nan, np.nan)
    return Interval(*np.log(row[["hazard_ratio", "low", "high"]].to_numpy(float)))


def observed_over_expected(patients: pd.DataFrame, predicted: pd.Series, day: float) -> Interval:
    """The Kaplan–Meier risk of an event over the mean predicted risk, with Greenwood's interval.

    The observed risk depends on no model, so cross-validation adds nothing to its variance.
    """
    table, days = LifeTable.of(patients[predicted.notna()]), np.array([day])
    survival = table.survival(days)[0]
    with np.errstate(all="ignore"):
        log_ratio = np.log((1 - survival) / (1 - predicted.mean()))
        variance = table.greenwood(days)[0] * (survival / (1 - survival)) ** 2
    return Interval(*np.exp(Estimate(log_ratio, variance, np.inf).interval()))
