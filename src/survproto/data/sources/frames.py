"""Cohorts from data frames, matched and validated as files are."""

from collections.abc import Collection, Mapping
from functools import partial

import pandas as pd

from survproto.data.assembly.joining import Features, assemble, choose_views
from survproto.data.assembly.outcomes.endpoints import OutcomeFormat
from survproto.data.assembly.patient_tables import PatientTable
from survproto.data.cohort import Cohort
from survproto.errors import UserError
from survproto.formats.cells import as_text
from survproto.formats.labels import ID_COLUMNS, column_key
from survproto.formats.matrices import Matrix


def cohort_from_frames(
    views: Mapping[str, pd.DataFrame],
    outcome: pd.DataFrame | None = None,
    clinical: pd.DataFrame | None = None,
    *,
    name: str = "frames",
    covariates: Collection[str] = (),
    complete: bool = False,
    features: Features | None = None,
    scoring: bool = False,
    outcome_format: OutcomeFormat | None = None,
) -> Cohort:
    """Join frames that are indexed by patient or sample id.

    Args:
        views: For each view, patients by features.
        outcome: The columns ``time``, in days, and ``event``.
        clinical: Any clinical columns.
        name: The cohort's name.
        covariates: The clinical columns to predict from, or ``standard``.
        complete: Whether to keep only the patients who have every view.
        features: A saved model's features per view.
        scoring: Whether a saved model is to score the patients, who then need no outcome.
        outcome_format: How ``outcome`` records the outcomes, if not in that way.
    """
    given = [*views.values(), *(frame for frame in (outcome, clinical) if frame is not None)]
    if not all(isinstance(frame, pd.DataFrame) for frame in given):
        raise UserError("Views, outcome and clinical must be data frames, indexed by patient id.")
    for label, frame in {**views, "outcome": outcome, "clinical": clinical}.items():
        if frame is not None:
            _check_index(frame, label)
    names = choose_views(name, list(views), None, features or {}, scoring)
    frames = {"survival": ("outcome", outcome), "clinical": ("clinical", clinical)}
    return assemble(
        name,
        {view: partial(Matrix.from_frame, views[view], f"The {view} frame") for view in names},
        {
            role: PatientTable.from_frame(frame, f"The {label} frame")
            for role, (label, frame) in frames.items()
            if frame is not None
        },
        outcome_format=outcome_format or OutcomeFormat(),
        covariates=covariates,
        complete=complete,
        features=features or {},
        scoring=scoring,
    )


def _check_index(frame: pd.DataFrame, label: str) -> None:
    """Refuse a frame whose index only numbers its rows, while a column holds numeric ids."""
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        return
    for name in (name for name in frame if column_key(str(name)) in ID_COLUMNS):
        ids = list(map(as_text, frame[[name]].iloc[:, 0]))
        if all(map(str.isdigit, ids)) and ids != list(map(as_text, frame.index)):
            raise UserError(
                f"The {label} frame is indexed by row numbers, and has its ids in the column "
                f"{name!r}. Index it by them, with set_index({name!r})."
            )
