"""Joining matrices and tables by patient into a validated cohort."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from survproto.data.assembly.clinical import choose_covariates, read_columns, restatement
from survproto.data.assembly.names import words
from survproto.data.assembly.outcomes import check_losses, read_outcomes
from survproto.data.assembly.outcomes.endpoints import OutcomeFormat
from survproto.data.assembly.patient_tables import (
    Note,
    PatientTable,
    collapse,
    counted,
    no_overlap,
    row_keys,
)
from survproto.data.assembly.samples import find_owners
from survproto.data.assembly.views import KnownPatients, read_view
from survproto.data.cohort import STANDARD_COVARIATES, Cohort, Fact, Outcome, View
from survproto.data.ids import Owners
from survproto.errors import UserError, listed
from survproto.formats.labels import column_key
from survproto.formats.matrices import Matrix

Features = Mapping[str, Sequence[str]]
TABLES = ("survival", "clinical", "samples", "annotations", "folds")


def choose_views(
    source: object,
    found: Sequence[str],
    views: Sequence[str] | None,
    features: Features,
    scoring: bool,
) -> list[str]:
    """The views to read. By default these are all, or in scoring those that the model takes."""
    if scoring:
        wanted = list(features)
        chosen = [view for view in wanted if view in found and view in (views or wanted)]
    else:
        wanted = list(dict.fromkeys(views or found))
        chosen = wanted if set(wanted) <= set(found) else []
    if not chosen and (wanted or not scoring):  # A clinical model reads no view.
        raise UserError(
            f"{source} has the views: {listed(found, 20)}. Needed: {listed(wanted or ['any'])}. "
            "Choose views with dataset.views, or name their files with dataset.files."
        )
    return chosen


def covariate_names(covariates: Collection[str]) -> list[str]:
    """The columns that ``dataset.covariates`` asks for. It may be one name, or ``standard``."""
    if covariates == "standard":
        return list(STANDARD_COVARIATES)
    return [covariates] if isinstance(covariates, str) else list(map(str, covariates or ()))


def assemble(
    name: str,
    matrices: Mapping[str, Callable[[], Matrix]],
    tables: Mapping[str, PatientTable],
    *,
    outcome_format: OutcomeFormat,
    covariates: Collection[str],
    complete: bool,
    features: Features,
    scoring: bool,
) -> Cohort:
    """Match everything by patient.

    Args:
        name: The cohort's name.
        matrices: For each view, a function that reads it, so that one raw matrix is held at a time.
        tables: Any of ``TABLES``, and ``embedded`` for what the matrices' own files say about their
            samples. Without ``survival``, the cohort has no outcomes.
        outcome_format: How ``survival`` records them.
        covariates: Clinical columns, ``standard``, or a fitted model's ``Levels``.
        complete: Whether to keep only the patients who have every view.
        features: A saved model's features per view.
        scoring: Whether a saved model is to score the patients, who then need no outcome.
    """
    account: list[Fact] = []

    def note(subject: str, fact: str, value: object) -> None:
        account.append(Fact(subject, fact, str(value)))

    owners = find_owners(tables.values(), scoring)
    outcomes = None
    if "survival" in tables:
        noted = partial(note, "outcomes")
        outcomes = read_outcomes(tables["survival"], outcome_format, owners, scoring, noted)
    nobody = pd.DataFrame(columns=["id", "time", "event"])
    listed_patients = set(() if outcomes is None else outcomes.index)
    if scoring and "clinical" in tables:  # New patients need no outcome.
        listed_patients.update(row_keys(tables["clinical"], owners))
    known = KnownPatients(
        nobody if outcomes is None else outcomes, listed_patients, owners, scoring
    )
    named = [*outcome_format.named_columns, *covariate_names(covariates)]
    read_views = {}
    for view, read in matrices.items():
        matrix = read()
        # A clinical column named EGFR does not make the gene EGFR in another file clinical.
        one_table = any(table.name == matrix.name for table in tables.values())
        clinical_keys = {column_key(name) for name in named if one_table or not name.isupper()}
        expected = list(features.get(view, ()))
        read_views[view] = read_view(matrix, known, expected, clinical_keys, partial(note, view))
        del matrix
        samples = read_views[view].samples
        if outcomes is not None and not scoring and not samples.index.isin(outcomes.index).any():
            raise no_overlap(f"The view {view}", samples["id"], outcomes["id"])

    sources = [read_views[view].samples["id"] for view in sorted(read_views)]
    if not sources:
        if not (clinical := tables.get("clinical") or tables.get("embedded")):
            raise UserError(f"{name} has no clinical table, which is all that the model reads.")
        sources = [pd.Series(list(clinical.patients), row_keys(clinical, owners))]
    if outcomes is not None and not scoring:
        check_losses(
            outcomes[outcomes.index.isin(pd.concat(sources).index)], tables["survival"].name
        )
    patients = _choose_patients(sources, outcomes, complete, scoring, partial(note, "cohort"))
    keys, outcome = patients.index, None
    if outcomes is not None:
        time, event = (
            outcomes["time"].reindex(keys),
            outcomes["event"].reindex(keys, fill_value=False),
        )
        outcome = Outcome(time.to_numpy(float), event.to_numpy(bool))
        if not scoring and not outcome.event.any():
            raise UserError(
                f"{tables['survival'].name}: none of the {len(keys)} patients had the event, so "
                "there is nothing to learn from. Is dataset.event_coding right?"
            )
    chosen, annotations = _clinical(
        tables, owners, patients, covariates, outcome, scoring, partial(note, "clinical")
    )
    folds = _folds(tables["folds"], owners, patients) if "folds" in tables else None
    views = {
        view: View(m.features, m.values, m.samples["row"].reindex(keys, fill_value=-1).to_numpy())
        for view, m in read_views.items()
    }
    index = pd.Index(patients.to_numpy(), dtype=object, name="patient")
    return Cohort(
        name,
        index,
        views,
        covariates=chosen.set_axis(index),
        annotations=annotations.set_axis(index),
        outcome=outcome,
        folds=None if folds is None else folds.set_axis(index),
        account=tuple(account),
    )


def _choose_patients(
    sources: Sequence[pd.Series],
    outcomes: pd.DataFrame | None,
    complete: bool,
    scoring: bool,
    note: Note,
) -> pd.Series:
    """The sorted ids of the patients to keep. They and each source's ids are indexed by key."""
    spellings = pd.concat(sources)
    ids = spellings[~spellings.index.duplicated()]
    faults = {}
    if outcomes is not None:
        if len(unmeasured := outcomes["id"][~outcomes.index.isin(ids.index)]):
            note("dropped: an outcome but no view", counted(unmeasured))
        known = outcomes.reindex(ids.index)
        ids = known["id"].where(known["id"].notna(), ids)
        if not scoring:
            faults["not in the outcomes"] = known["id"].isna()
            faults["no usable outcome"] = known["time"].isna()
        elif n_unknown := known["time"].isna().sum():
            note("kept without an outcome", n_unknown)
    if complete:
        n_views = spellings.index.value_counts().reindex(ids.index)
        faults["lacks a view (dataset.complete=false keeps them)"] = n_views < len(sources)
    for fault, rows in faults.items():
        if len(dropped := ids[rows[ids.index]].sort_values()):
            note(f"dropped: {fault}", counted(dropped))
            ids = ids.drop(dropped.index)
        if ids.empty:
            raise UserError(f"No patient is left. The last {len(dropped)} were dropped: {fault}.")
    return ids.sort_values()


def _clinical(
    tables: Mapping[str, PatientTable],
    owners: Owners,
    patients: pd.Series,
    covariates: Collection[str],
    outcome: Outcome | None,
    scoring: bool,
    note: Note,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The covariates and the annotations."""
    standard, names = covariates == "standard", covariate_names(covariates)
    columns: dict[str, pd.Series] = {}
    predictors: list[str] = []
    roles = ("clinical", "samples", "survival", "embedded", "annotations")
    seen: list[PatientTable] = []
    for role, table in ((role, tables[role]) for role in roles if role in tables):
        if table in seen:  # One file may have several roles.
            continue
        seen.append(table)
        unmatched = (
            role not in ("survival", "embedded")
            and not row_keys(table, owners).isin(patients.index).any()
        )
        if unmatched and (not scoring or (names and role == "clinical")):
            raise no_overlap(table.name, table.patients, patients)
        wanted = covariates if isinstance(covariates, Mapping) else names
        found = read_columns(table, owners, patients.index, wanted, note)
        columns |= {name: found[name] for name in found if name not in columns}
        predictors = predictors if role == "annotations" else list(columns)
    everything = pd.DataFrame(columns, index=patients.index)

    if standard:
        names = [name for name in names if name in predictors and everything[name].notna().any()]
        _check_standard(names, predictors, note)
    absent = [name for name in names if column_key(name) not in set(map(column_key, predictors))]
    if scoring and absent and 2 * len(absent) < len(names):
        note("model covariates missing, imputed", listed(absent))
        everything[absent], predictors = np.nan, [*predictors, *absent]
    chosen = choose_covariates(everything[predictors], names)
    for name, column in chosen.items() if not scoring else ():
        if reason := restatement(column, outcome):
            raise UserError(
                f"The covariate {name!r} restates the outcome: {reason}. Take it out of "
                "dataset.covariates or, if it was known at diagnosis, rename the column."
            )
        if column.isna().all():
            raise UserError(f"The covariate {name!r} is empty for every patient.")
    everything = everything.dropna(axis=1, how="all")
    leaks = [name for name, column in everything.items() if restatement(column, outcome)]
    if leaks:
        note("set aside: columns that restate the outcome", ", ".join(map(str, leaks)))
    return chosen, everything.drop(columns=leaks)


def _check_standard(found: Sequence[str], columns: Sequence[str], note: Note) -> None:
    """Say which standard covariates are missing, and refuse to overlook them all."""
    if missing := [name for name in STANDARD_COVARIATES if name not in found]:
        note("standard covariates not found", listed(missing))
    alike = [name for name in columns if name not in missing and set(words(name)) & set(missing)]
    if alike and not found:
        raise UserError(
            f"dataset.covariates=standard found none of {listed(STANDARD_COVARIATES)}, though the "
            f"clinical table has {listed(alike)}. Name the columns to use, as in "
            f"dataset.covariates='[{alike[0]}]', or rename them."
        )


def _folds(table: PatientTable, owners: Owners, patients: pd.Series) -> pd.DataFrame:
    matches = (re.fullmatch(r"(?:repeat|fold) ?(\d*)", column_key(c)) for c in table.cells)
    order = {c: int(m[1] or 0) for c, m in zip(table.cells, matches, strict=True) if m}
    if not order:
        raise UserError(f"{table.name} needs the columns patient,repeat_0,repeat_1,...")
    columns = {name: table.numbers(name) for name in sorted(order, key=order.__getitem__)}
    folds = collapse(pd.DataFrame(columns, row_keys(table, owners)), table)
    if not folds.index.isin(patients.index).any():
        raise no_overlap(table.name, table.patients, patients)
    folds = folds.reindex(patients.index).fillna(-1)
    for name, column in folds.items():
        wrong = (column % 1 != 0) | ~column.between(-1, np.iinfo(np.int32).max)
        if wrong.any():
            raise UserError(
                f"{table.name}, column {name!r}: the fold of {listed(patients[wrong])} is "
                f"{column[wrong].iloc[0]:g}, but folds are whole numbers from 0."
            )
        if (column < 0).all() or column.nunique() < 2:
            raise UserError(f"{table.name}, column {name!r}: the patients are not split in folds.")
    return folds.astype(np.int64).set_axis([f"repeat_{i}" for i in range(len(order))], axis=1)
