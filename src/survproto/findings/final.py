"""The findings of a whole cohort, from the model of all its patients and those of the folds.

The final fit runs beside the folds, but only they can choose the number of subtypes. So it keeps
its results for every number in a folder of its own, and ``conclude`` picks from them.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort
from survproto.data.features import with_symbols
from survproto.findings.associations import Features
from survproto.findings.coefficients import coefficient_table
from survproto.findings.subtypes import (
    SubtypeSettings,
    candidates,
    column,
    most_stable,
    renumbered,
    stability,
)
from survproto.models.estimator import Estimator
from survproto.models.store import copy_model
from survproto.runs import schema

Tables = dict[str, pd.DataFrame]
# These tables pass from the folds to ``conclude``, and never reach the run folder.
CLUSTERINGS, CHOSEN = "clusterings", "chosen"


def fold_tables(
    model: Estimator, cohort: Cohort, train: np.ndarray, subtypes: SubtypeSettings | None
) -> Tables:
    """What ``conclude`` needs from the model that was fitted on the ``train`` patients."""
    tables = {}
    if (coefficients := coefficient_table(model)) is not None:
        tables[CHOSEN] = coefficients[["view", "feature"]]
    if subtypes and model.has_codes:
        labels = candidates(model, cohort, train, subtypes)[1].reindex(range(len(cohort)))
        tables[CLUSTERINGS] = labels.assign(patient=cohort.patients, trained=train)
    return tables


def keep_findings(
    model: Estimator,
    cohort: Cohort,
    train: np.ndarray,
    subtypes: SubtypeSettings | None,
    folder: Path,
) -> None:
    """Write what the final model finds into a new folder, with its subtypes for every K.

    Args:
        model: The final model.
        cohort: All patients.
        train: A mask of those that it was fitted on, which leaves out second copies of a patient.
        subtypes: How to find subtypes, or ``None`` for none.
        folder: Where to write.
    """
    folder.mkdir(parents=True, exist_ok=True)
    tables = {"coefficients": coefficient_table(model), "signature": model.formula()}
    centres, labels = candidates(model, cohort, train, subtypes) if subtypes else ({}, None)
    if labels is not None and centres:
        # A sparse model has set features aside, which still belong to the measured ones.
        features = Features.of(model.measured, cohort[train])
        tables[CLUSTERINGS] = labels.assign(patient=cohort.patients)
        tables["markers"] = pd.concat(
            features.markers(labels[column(k)].to_numpy()[train]).assign(k=k) for k in centres
        )
        np.savez(folder / "centres", **_flat(centres))
    for name, table in tables.items():
        if table is not None:
            table.to_parquet(folder / f"{name}.parquet", index=False)


def conclude(kept: Path, tables: Tables, run: Path) -> tuple[Tables, dict[str, Any]]:
    """Join what ``keep_findings`` kept with the folds' tables, and put the model in the run folder.

    Returns:
        All tables of the run, and the entries to add to its ``metrics.json``.
    """
    tables = dict(tables)
    chosen, clusterings = tables.pop(CHOSEN, None), tables.pop(CLUSTERINGS, None)
    final = {p.stem: pd.read_parquet(p) for p in kept.glob("*.parquet")}
    for name in ("coefficients", "signature"):
        if name in final:
            named = final[name] if "symbol" in final[name] else with_symbols(final[name])
            tables[name] = named if chosen is None else _with_frequency(named, chosen)
    summary, centres = {}, None
    if CLUSTERINGS in final:
        folds = [] if clusterings is None else [own for _, own in clusterings.groupby("fold")]
        k, summary["subtypes"] = _choose(final, [own.dropna(axis=1) for own in folds], tables)
        with np.load(kept / "centres.npz") as stored:
            centres = {part: stored[f"{part}_{k}"] for part in ("centres", "scales")}
    if (kept / schema.MODEL).exists() and not (run / schema.MODEL).exists():
        copy_model(kept / schema.MODEL, run / schema.MODEL, subtypes=centres)
    return tables, summary


def _flat(centres: Mapping[int, Mapping[str, np.ndarray]]) -> dict[str, Any]:
    return {f"{part}_{k}": x for k, parts in centres.items() for part, x in parts.items()}


def _with_frequency(table: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    """Add the share of the folds' models in which each feature has a coefficient."""
    n_folds = len(chosen.drop_duplicates(["repeat", "fold"]))
    shares = (chosen.value_counts(["view", "feature"]) / n_folds).rename("share_of_folds")
    return table.join(shares, on=["view", "feature"]).fillna({"share_of_folds": 0})


def _choose(final: Tables, folds: list[pd.DataFrame], tables: Tables) -> tuple[int, dict[str, Any]]:
    """Choose K, add the subtypes to the ``tables``, and describe how stable they are."""
    labels, markers = final[CLUSTERINGS], final["markers"]
    stabilities = stability(folds if len(folds) > 1 else [*folds, labels], markers["k"].unique())
    k = most_stable(stabilities)
    subtypes = labels[column(k)].to_numpy()
    tables["subtypes"] = pd.DataFrame({"patient": labels["patient"], "subtype": subtypes})
    tables["markers"] = markers[markers["k"] == k].drop(columns="k")

    predictions = tables["predictions"]
    held_out = pd.Series(pd.NA, predictions.index, dtype="Int64")
    for fold in (fold for fold in folds if column(k) in fold):
        own = renumbered(fold[column(k)].to_numpy(int), subtypes, fold["trained"].to_numpy())
        rows = (predictions["repeat"] == 0) & (predictions["fold"] == fold["fold"].iloc[0])
        held_out[rows] = pd.Series(own, fold["patient"])[predictions["patient"][rows]].to_numpy()
    tables["predictions"] = predictions.assign(subtype=held_out)
    known = stabilities.dropna()
    return k, {"k": k, "stability": {str(tried): float(value) for tried, value in known.items()}}
