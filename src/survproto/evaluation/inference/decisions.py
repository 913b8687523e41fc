"""Decision curves: the net benefit of acting on a predicted risk."""

import numpy as np
import pandas as pd

from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference.curves import LifeTable
from survproto.evaluation.inference.estimates import is_cross_validated
from survproto.evaluation.inference.hazards import standardised_in_folds
from survproto.evaluation.inference.likelihood import PartialLikelihood

THRESHOLDS = np.arange(1, 100) / 100
N_PARTS = 10  # A single test set is split into this many parts for ``held_out_risks``.


def net_benefit(patients: pd.DataFrame, risk: np.ndarray, day: float) -> np.ndarray:
    """The net benefit at each of ``THRESHOLDS``, of treating those whose ``risk`` reaches it.

    It is the share of all patients who are treated and have the event by the day, less the share
    who are treated without need, weighted by the threshold's odds. The treated patients'
    Kaplan–Meier curve divides them into the two. The result is NaN where that curve ends too soon.
    """
    times, place = np.unique(patients["time"].to_numpy(float), return_inverse=True)
    event, benefits = patients["event"].to_numpy(float), []
    for threshold in THRESHOLDS:
        treated = risk >= threshold
        at_risk = np.bincount(place, treated)[::-1].cumsum()[::-1]
        table = LifeTable(times, at_risk.clip(1), np.bincount(place, treated * event))
        survival = table.survival(np.array([day]))[0]
        is_known = not treated.any() or survival == 0 or at_risk[times >= day].any()
        benefits.append(treated.mean() * (1 - survival / (1 - threshold)) if is_known else np.nan)
    return np.array(benefits)


def held_out_risks(patients: pd.DataFrame, column: str, days: np.ndarray) -> np.ndarray:
    """Turn a model's scores into ``(n_patients, n_days)`` probabilities of an event.

    Each fold gets them from a Cox model of the scores in the other folds, so no patient's outcome
    is in the fit that gives their probability. A single test set is split in the order of its
    scores. Where the others give no finite slope, everyone gets their average risk.
    """
    score = standardised_in_folds(patients, column).to_numpy()
    parts = patients["fold"].to_numpy()
    if not is_cross_validated(patients):
        parts = np.argsort(np.argsort(score, kind="stable")) % N_PARTS
    hazard = np.empty((len(patients), len(days)))
    for part in np.unique(parts):
        own = parts == part
        others = PartialLikelihood(patients.loc[~own, ["time", "event"]])
        try:
            slope = max(others.maximise(np.c_[score[~own]])[0].item(), 0)
        except UndefinedMetricError:
            slope = 0
        baseline = others.baseline_hazard(slope * score[~own], days)
        hazard[own] = np.outer(np.exp(slope * score[own]), baseline)
    return 1 - np.exp(-hazard)
