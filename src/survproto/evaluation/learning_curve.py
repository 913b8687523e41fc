"""The held-out C-index against the number of training patients."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort
from survproto.data.folds import Fold
from survproto.evaluation.inference.ranking import c_index
from survproto.models.estimator import Estimator

SMALLEST = 30


def training_sizes(folds: Sequence[Fold]) -> list[int]:
    """30, 60, 120 and so on, and then the most patients that every fold has."""
    most = min(int(fold.train.sum()) for fold in folds)
    doubled = (SMALLEST << step for step in range(most.bit_length()))
    return [*(size for size in doubled if 5 * size <= 4 * most), most]


def curve_jobs(
    models: Mapping[str, Estimator], cohort: Cohort, folds: Sequence[Fold]
) -> list[Callable[[], pd.DataFrame]]:
    """One call for each model, size and fold, which gives that fold's predictions."""
    return [
        partial(_predict, name, model, cohort, fold, size)
        for size in reversed(training_sizes(folds))
        for name, model in models.items()
        for fold in folds
    ]


def summarise_curve(predictions: pd.DataFrame) -> pd.DataFrame:
    """``model``, ``patients``, and the C-index's ``estimate``, ``low`` and ``high``."""
    ordered = predictions.sort_values(["repeat", "fold"], kind="stable")
    points = ordered.groupby(["model", "patients"])
    rows = [(*point, *c_index(own).interval()) for point, own in points]
    return pd.DataFrame(rows, columns=["model", "patients", "estimate", "low", "high"])


def _predict(name: str, model: Estimator, cohort: Cohort, fold: Fold, size: int) -> pd.DataFrame:
    """Each smaller training set is part of the larger ones, and has the same share of events."""
    rng = np.random.default_rng([model.seed, fold.repeat, fold.fold])
    rows = rng.permutation(np.flatnonzero(fold.train))
    events = pd.Series(cohort.observed.event[rows])
    place = events.groupby(events).cumcount() / events.groupby(events).transform("size")
    train = cohort[np.sort(rows[np.argsort(place.to_numpy(), kind="stable")[:size]])]
    test = cohort[fold.test & fold.counted]
    risk = model.inner_copy(f"{size}-patients").fit(train).predict(test)
    labels = {"model": name, "patients": size, "repeat": fold.repeat, "fold": fold.fold}
    return pd.DataFrame({"patient": test.patients, "risk": risk, **vars(test.observed), **labels})
