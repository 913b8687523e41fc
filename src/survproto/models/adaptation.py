"""Steps that make another fitted model from one, for patients who were measured elsewhere.

Each step leaves the learned weights, and the model that it is given, unchanged.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from survproto.data.cohort import Cohort
from survproto.errors import UserError
from survproto.models.calibration import Calibration
from survproto.models.estimator import Estimator
from survproto.models.store import Provenance

MIN_EVENTS = 10


def adapt(
    model: Estimator,
    provenance: Provenance,
    reference: Cohort | None,
    *,
    omics_only: bool = False,
    refit_baseline: bool = False,
) -> tuple[Estimator, Provenance]:
    """The model after the steps that are asked for, with a provenance that names them.

    Args:
        model: A fitted model.
        provenance: Where it came from.
        reference: Samples from the new platform, which are taken to be a typical mix of patients.
        omics_only: Whether the model should do without its covariates.
        refit_baseline: Whether the reference's outcomes replace the training patients' in the
            baseline hazard. Those patients then count as trained on.
    """
    if refit_baseline and reference is None:
        raise UserError("refit_baseline=true needs patients with outcomes: add reference=FOLDER.")
    if omics_only and model.preprocessor.covariates.needed:
        if model.omics_centre is None and reference is None:
            raise UserError(
                "This model was saved by an earlier version, which did not record the typical risk "
                "without covariates. Add reference=FOLDER to find it, or train the model again."
            )
        model = _without_covariates(model)
        provenance = provenance.after("scores from the omics alone, as for average covariates")
    if reference is not None:
        model = _for_platform(model, reference)
        provenance = provenance.after(
            f"scaled by {len(reference)} reference samples of {reference.name}; risk groups and "
            "curves assume that their omics are a mix like the training patients'"
        )
    if reference is not None and refit_baseline:
        model, used = _with_baseline_of(model, reference)
        provenance = provenance.after(
            f"baseline hazard refitted on the outcomes of {len(used)} patients of {used.name}",
            learned_from=used,
        )
    return model, provenance


def _without_covariates(model: Estimator) -> Estimator:
    if not model.preprocessor.scalers:
        raise UserError("This model reads only covariates. Leave out dataset.covariates=[].")
    model = copy(model)
    covariates = model.preprocessor.covariates.ignored()
    model.preprocessor = replace(model.preprocessor, covariates=covariates)
    model.clinical = None
    if model.omics_centre is not None:
        model.centre = model.threshold = model.omics_centre
    return model


def _for_platform(model: Estimator, reference: Cohort) -> Estimator:
    """Only the omics are centred anew, so that older or sicker patients keep their higher risk."""
    model = copy(model)
    model.preprocessor = model.preprocessor.adapted(reference, model.normalises)
    risks = _without_covariates(model).predict(reference)
    centre = float(risks.mean())
    if not model.preprocessor.covariates.needed:
        model.centre, model.threshold = centre, float(np.median(risks))
    elif model.omics_centre is not None:
        model.centre += centre - model.omics_centre
        model.threshold += centre - model.omics_centre
    model.omics_centre = centre
    return model


def _with_baseline_of(model: Estimator, reference: Cohort) -> tuple[Estimator, Cohort]:
    """The model with another baseline hazard, and the patients who gave it."""
    if model.calibration is None:
        raise UserError("This model has no survival curves, and so no baseline hazard to refit.")
    n_events = int(reference.outcome.event.sum()) if reference.outcome else 0
    if n_events < MIN_EVENTS:
        raise UserError(
            f"Refitting the baseline hazard needs {MIN_EVENTS} events, and the reference has "
            f"{n_events}. Add its outcomes, or leave out refit_baseline=true."
        )
    used = reference[np.isfinite(reference.observed.time)]
    scores = model.standardised(model.predict(used))
    refitted = copy(model)
    refitted.calibration = Calibration.with_slope(model.calibration.slope, scores, used.observed)
    return refitted, used
