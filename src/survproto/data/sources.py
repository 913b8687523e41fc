"""Cohorts by name or by folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from survproto.data.cohort import STANDARD_COVARIATES, Cohort, Outcome, View
from survproto.errors import UserError

_TABLES = ("survival", "clinical", "annotations", "folds")


def load(
    name: str,
    path: str | None = None,
    views: Sequence[str] | None = None,
    covariates: Sequence[str] | str = (),
    complete: bool = True,
    auxiliary: Sequence[str] = (),
    features: Mapping[str, Sequence[str]] | None = None,
) -> Cohort:
    """Read a plain cohort folder: ``path``, or ``name`` under ``SURVPROTO_DATA``."""
    folder = Path(path) if path else Path(os.environ["SURVPROTO_DATA"]) / name
    files = {file.name.split(".")[0]: file for file in sorted(folder.glob("*.csv*"))}
    found = [view for view in files if view not in _TABLES]
    views = [v for v in features if v in found] if features else views
    views = views or (found if path else ["mrna", "mirna"])
    if set(views) - set(found):
        raise UserError(f"{folder} has the views {found}, not {views}")
    tables = {n: pd.read_csv(files[n], index_col=0) for n in (*views, *_TABLES) if n in files}
    present = pd.concat([pd.Series(1, tables[view].index) for view in views], axis=1).notna()
    patients = present.index[present.all(axis=1) | (not complete)].sort_values()
    if not features:
        patients = patients[patients.isin(tables["survival"].index)]
    parts = [tables[n].reindex(patients) for n in ("clinical", "annotations") if n in tables]
    clinical = pd.concat([pd.DataFrame(index=patients), *parts], axis=1)
    clinical = clinical.astype(dict.fromkeys(clinical.select_dtypes("number"), float))
    if covariates == "standard":
        covariates = [column for column in STANDARD_COVARIATES if column in clinical]
    outcome = folds = None
    if "survival" in tables:
        survival = tables["survival"].reindex(patients)
        outcome = Outcome(survival["time"].to_numpy(float), (survival["event"] == 1).to_numpy())
    if "folds" in tables and not features:
        folds = tables["folds"].reindex(patients, fill_value=-1)
    matrices = {
        v: View(t.columns, t.to_numpy(np.float32), t.index.get_indexer(patients))
        for v, t in tables.items()
        if v in views
    }
    cohort = Cohort(
        folder.name, patients, matrices, clinical[list(covariates)], clinical, outcome, folds=folds
    )
    wanted = {view: list(matrix.features) for view, matrix in matrices.items()}
    others = [load(other, complete=False, features=wanted) for other in auxiliary]
    return replace(cohort, auxiliary=tuple(o[~o.patients.isin(patients)] for o in others))
