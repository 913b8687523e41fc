"""Cohorts from data frames, matched and validated as files are."""

from collections.abc import Collection, Mapping
from functools import partial

import pandas as pd

from survproto.data.assembly.joining import Features, assemble, choose_views
from survproto.data.assembly.outcomes import OutcomeFormat
from survproto.data.assembly.patient_tables import PatientTable
from survproto.data.cohort import Cohort
from survproto.errors import UserError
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
        outcome_format: Where ``outcome`` departs from that.
    """
    given = [*views.values(), *(frame for frame in (outcome, clinical) if frame is not None)]
    if not all(isinstance(frame, pd.DataFrame) for frame in given):
        raise UserError("Views, outcome and clinical must be data frames, indexed by patient id.")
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
