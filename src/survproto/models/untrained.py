"""Scoring with a prior alone, for patients who come with no training cohort and no outcomes."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survproto.data.cohort import Cohort, View
from survproto.data.features import feature_key
from survproto.data.recognition import KnownPatients
from survproto.errors import UserError, listed
from survproto.models.estimator import Estimator
from survproto.models.ridge import RidgeCox
from survproto.models.store import Provenance
from survproto.preprocessing.covariates import CovariateEncoder
from survproto.preprocessing.omics import Scaler
from survproto.preprocessing.pipeline import MIN_REFERENCE, Preprocessor
from survproto.priors.prior import SHIPPED, Prior

MIN_FEATURES = 100


def untrained_model(
    prior: Prior, cohort: Cohort, reference: Cohort | None
) -> tuple[Estimator, Provenance, Cohort]:
    """The prior as a linear model of the features that the cohort's files have.

    With reference samples, each feature is scaled by its distribution among them. Without, each
    patient's features are ranked against one another. That orders the patients of one platform just
    as well, but shifts all their risks by an unknown amount, so there are no risk groups.

    Returns:
        The model, its provenance, and the cohort in the form that the model takes.
    """
    views = {name: _known(view, prior, name) for name, view in (reference or cohort).views.items()}
    if reference is None:
        cohort = replace(cohort, views={name: _ranked(view) for name, view in views.items()})
        scalers = {name: Scaler.identity(list(views[name].features)) for name in sorted(views)}
    else:
        scalers = {name: _fitted(name, views[name]) for name in sorted(views)}
    parts = [
        prior.views[name].coefficients(prior.views[name].rows(list(map(feature_key, s.features))))
        for name, s in scalers.items()
    ]
    preprocessor = Preprocessor(scalers, CovariateEncoder.fit(cohort.covariates[[]]))
    state = {"calibration": None, "centre": 0.0, "omics_centre": 0.0, "spread": 1.0}
    model = RidgeCox().restore(
        state
        | {"preprocessor": asdict(preprocessor), "threshold": np.nan}
        | {"weights": {"coefficients": np.concatenate(parts)}}
    )
    if reference is not None:
        patients = preprocessor.transform(reference)
        model.preprocessor = preprocessor.with_reliance(patients, model.full_risk, True)
        model.threshold = float(np.median(model.predict(reference)))
    provenance = Provenance(
        experiment=SHIPPED,
        dataset=prior.describe(),
        simulated=False,
        settings={"_target_": f"{RidgeCox.__module__}.{RidgeCox.__name__}"},
        outcome_format={},
        patients=KnownPatients.union([]),
        inputs={},
        prior_patients=prior.patients,
        shipped_cancers=list(prior.cancers),
    )
    return model, provenance, cohort


def _known(view: View, prior: Prior, name: str) -> View:
    """The view with only the features that the prior has."""
    keys = pd.Index(map(feature_key, view.features))
    columns = np.flatnonzero(
        (prior.views[name].rows(list(keys)) >= 0) & ~keys.duplicated(keep=False)
    )
    if len(columns) < MIN_FEATURES:
        raise UserError(
            f"The prior knows only {len(columns)} features of {name}, and needs {MIN_FEATURES}. It "
            f"takes human genes and miRNA precursors; the file has {listed(view.features, 3)}. For "
            "probes, add the platform's table. Or leave the view out with dataset.views."
        )
    columns = columns[view.features[columns].argsort()]
    return View(view.features[columns], view.values[:, columns], view.rows)


def _ranked(view: View) -> View:
    """Each sample's normal scores across its own features."""
    ranks = pd.DataFrame(view.values).rank(axis=1)
    shares = ranks.div(ranks.count(axis=1) + 1, axis=0).to_numpy(np.float32)
    return replace(view, values=ndtri(shares))


def _fitted(name: str, view: View) -> Scaler:
    scaler = Scaler.fit(view, "rank", None) if view.present.sum() >= MIN_REFERENCE else None
    if scaler is None:
        raise UserError(f"The reference needs {MIN_REFERENCE} samples of {name} that differ.")
    return scaler
