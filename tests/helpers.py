"""Small cohorts, models and batches that tests share."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import torch

from survproto.config import build, compose
from survproto.data.cohort import Outcome
from survproto.data.simulated import simulate
from survproto.nn import Batch

EXPERIMENTS = sorted(
    p.name.removesuffix(".yaml") for p in files("survproto.conf").joinpath("experiment").iterdir()
)
METHODS = [name for name in EXPERIMENTS if name.split("_")[0] not in set(EXPERIMENTS) - {name}]
SMALL = {"mrna": 60, "mirna": 30, "cnv": 20, "methylation": 20}
FOUR_VIEWS = list(SMALL)


def cohort(n=80, **settings):
    return simulate(**{"n_patients": n, "n_features": SMALL, "complete": False, **settings})


def config(experiment, *overrides):
    return compose([f"+experiment={experiment}", "workers=1", "device=cpu", *overrides])


def estimator(experiment, *overrides):
    return build(config(experiment, "model.calibration_folds=0", *overrides)["model"])


def with_outcome(patients, time, event):
    return replace(patients, outcome=Outcome(np.asarray(time, float), np.asarray(event, bool)))


def frames(patients):
    """A cohort as the API takes it."""
    X = {
        name: pd.DataFrame(
            view.values[view.rows[view.present]], patients.patients[view.present], view.features
        )
        for name, view in patients.views.items()
    }
    X["clinical"] = patients.annotations[["age", "sex", "stage"]].set_axis(patients.patients)
    return X, pd.DataFrame(vars(patients.outcome), patients.patients)


def write_folder(patients, folder, outcomes=True):
    X, y = frames(patients)
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in (X | {"survival": y.astype({"event": int})} if outcomes else X).items():
        frame.to_csv(folder / f"{name}.csv", index_label="patient")
    return folder


def batch(n=12, widths=(5, 4, 3), missing=0.0):
    """Random patients in float64, each with at least the first view."""
    present = torch.rand(len(widths), n) >= missing
    present[0] = True
    views = tuple(
        torch.randn(n, d).double() * p[:, None] for d, p in zip(widths, present, strict=True)
    )
    time, event = torch.randint(1, 6, (n,)).double(), torch.rand(n) < 0.7
    stratum = torch.zeros(n, dtype=torch.long)
    return Batch(
        views,
        present,
        torch.zeros(n, 0).double(),
        not missing,
        time,
        event,
        stratum,
        stratum.bool(),
    )
