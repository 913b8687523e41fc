"""Whether new patients were measured like the ones a model was trained on."""

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort, Fact, View
from survproto.errors import UserError, listed
from survproto.preprocessing.covariates import MIN_LEVEL_COUNT, CovariateEncoder
from survproto.preprocessing.omics import Scaler, percentiles
from survproto.preprocessing.pipeline import Preprocessor

MIN_MATCHED = 0.8  # of a view's features
MAX_SPREAD_RATIO = 5.0  # a log transform changes it far more; another cohort far less
MIN_VALUES = 50  # fewer have no steady spread
MIN_VALUES_PER_PATIENT = 10
MAX_OUTSIDE = 0.5  # of the values, beyond their feature's training range


def check_compatible(preprocessor: Preprocessor, cohort: Cohort) -> list[Fact]:
    """Count what will be imputed, and refuse too few matching features or another scale."""
    views = {
        name: view
        for name in preprocessor.scalers
        if (view := cohort.views.get(name)) and view.present.any()
    }
    if preprocessor.scalers and not views:
        raise UserError(
            f"The model reads {', '.join(preprocessor.scalers)}, "
            f"and these patients have only {', '.join(cohort.views)}."
        )
    facts = [Fact(name, "absent", "all patients") for name in preprocessor.scalers.keys() - views]
    for name, view in views.items():
        scaler = preprocessor.scalers[name]
        lost = np.array(scaler.features)[scaler.bind(view) < 0]
        n = len(scaler.features)
        if len(lost) > (1 - MIN_MATCHED) * n + 1e-9:
            raise UserError(
                f"{name} has only {n - len(lost)} of the model's {n} features, and needs "
                f"{MIN_MATCHED:.0%}. Missing: {listed(lost, 3)}. "
                f"The file's own names look like {', '.join(view.features[:3])}."
            )
        _check_scale(name, scaler, view, cohort.patients[view.present])
        facts.append(Fact(name, "model features missing, imputed", f"{len(lost)} of {n}"))
    return facts + _check_covariates(preprocessor.covariates, cohort)


def imputed_share(preprocessor: Preprocessor, cohort: Cohort) -> np.ndarray:
    """For each patient, the share of the model's omics features that have no value."""
    n_all = sum(len(scaler.features) for scaler in preprocessor.scalers.values())
    n_imputed = np.full(len(cohort), n_all)
    for name in preprocessor.scalers.keys() & cohort.views.keys():
        values = preprocessor.scalers[name].values(cohort.views[name])
        n_imputed[cohort.views[name].present] -= np.isfinite(values).sum(axis=1)
    return n_imputed / max(n_all, 1)


def _check_covariates(encoder: CovariateEncoder, cohort: Cohort) -> list[Fact]:
    for name, wild in (encoder.centred(cohort.covariates).abs() > encoder.max_distance).items():
        if wild.any():
            raise UserError(
                f"{name} is {cohort.covariates[name][wild].iloc[0]:g} for "
                f"{listed(cohort.patients[wild], 1)}, far beyond anything in training. "
                "Check its unit, then correct the cell or empty it."
            )
    facts = []
    for name, levels in encoder.levels.items():
        given = cohort.covariates[name].dropna()
        if not levels or pd.api.types.is_float_dtype(given) or given.isin(levels).all():
            continue
        unseen = given[~given.isin(levels)]
        numbered = unseen.str.isdigit().all() and not any(map(str.isdigit, levels))
        if len(unseen) == len(given) and (numbered or len(given) >= MIN_LEVEL_COUNT):
            raise UserError(
                f"{name} is coded as {listed(unseen.unique())}, "
                f"and the model knows it as {listed(levels, 20)}."
            )
        counted = f"{len(unseen)} patients: {listed(unseen.unique())}"
        facts.append(Fact("clinical", f"{name}: categories new to the model, imputed", counted))
    return facts


def _check_scale(name: str, scaler: Scaler, view: View, patients: pd.Index) -> None:
    values = scaler.values(view)
    if not (n_seen := np.isfinite(values).sum()):
        raise UserError(f"{name} has no value for any of the model's features.")
    old, new = scaler.percentiles, percentiles(values)
    prepared = scaler.prepared(values)
    outside = (prepared < scaler.knots[:, 0]) | (prepared > scaler.knots[:, -1])
    n_values = np.isfinite(values).sum(axis=1)
    odd = (outside.sum(axis=1) > MAX_OUTSIDE * n_values) & (n_values >= MIN_VALUES_PER_PATIENT)
    evidence = []
    if odd.any():
        evidence.append(f"most values of {listed(patients[odd])} lie outside the training range")
    elif outside.sum() > MAX_OUTSIDE * n_seen >= MAX_OUTSIDE * MIN_VALUES_PER_PATIENT:
        evidence.append("most of its values lie outside the training range")
    calls = (old == old.round()).all() and old[-1] <= 10  # such as mutations, which may all be 0
    if not calls and n_seen >= MIN_VALUES:
        spreads = sorted([old[-1] - old[0], new[-1] - new[0]])
        if spreads[1] > MAX_SPREAD_RATIO * spreads[0]:
            evidence.append(f"their spreads differ more than {MAX_SPREAD_RATIO:.0f}-fold")
        if (old[0] >= 0 and new[1] < 0) or (new[0] >= 0 and old[2] <= 0 and old[1] < 0):
            evidence.append("only one of the two has negative values")
    if evidence:
        raise UserError(
            f"{name} is on another scale than the training data: {', and '.join(evidence)}. "
            f"Percentiles 1, 50 and 99 are {_show(new)} here and were {_show(old)}. "
            "Give it in the units that the model was trained on."
        )


def _show(values: np.ndarray) -> str:
    return ", ".join(f"{value:.3g}" for value in values[::2])
