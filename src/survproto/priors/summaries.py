"""What a prior keeps of one cancer. No other cancer has any part in it.

Near zero coefficients, a cancer's Cox likelihood is quadratic. Its gradient is the score vector,
and its curvature is the number of events times the features' covariance, which a few principal
components describe. Any choice of cancers can be pooled from these two, on any genes, at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from survproto.data.cohort import Cohort, Outcome, View
from survproto.data.features import feature_key
from survproto.data.recognition import KnownPatients
from survproto.errors import UserError
from survproto.nn.cox import CLINICAL_PENALTY, RiskSets, fit_ridge_cox
from survproto.preprocessing.covariates import CovariateEncoder
from survproto.preprocessing.omics import Scaler

N_COMPONENTS = 12
MAX_FEATURES = 20_000
MIN_PATIENTS = 4 * N_COMPONENTS  # With fewer, the components would come close to single profiles.


@dataclass(frozen=True)
class ViewSummary:
    """One view of one cancer.

    Attributes:
        keys: The ``feature_key`` of each feature.
        values: ``(n_features, 1 + N_COMPONENTS)``: the score vector per event, then the loadings
            L, for which ``L Lᵀ`` approximates the correlation of the features' normal scores.
        n_events: The events of all endpoints, which is the cancer's weight.
    """

    keys: list[str]
    values: np.ndarray
    n_events: int


@dataclass(frozen=True)
class CancerSummary:
    """One cancer.

    Attributes:
        views: The summary of each view.
        covariates: The log hazard ratio per unit of each encoded covariate, such as ``age``.
        patients: How its patients are recognised.
    """

    views: dict[str, ViewSummary]
    covariates: dict[str, float]
    patients: KnownPatients

    @classmethod
    def of(cls, sources: Sequence[Sequence[Cohort]], device: torch.device) -> Self:
        """Summarise a cancer.

        Args:
            sources: For each data set of the cancer, a cohort for each endpoint. Of data sets that
                have the same view, the one with the most features is used.
            device: Where the components are computed.
        """
        views = {}
        for name, endpoints in widest_sources(sources).items():
            keys, x = normal_scores(endpoints[0].views[name])
            views[name] = _summarise(keys, x.to(device), endpoints, name)
        if not views:
            raise UserError(
                f"{sources[0][0].name} has no view of at least {MIN_PATIENTS} patients."
            )
        largest = max((endpoints[0] for endpoints in sources), key=len)
        everyone = [cohort for endpoints in sources for cohort in endpoints]
        return cls(views, _covariate_effects(largest), KnownPatients.of(everyone))


def widest_sources(sources: Sequence[Sequence[Cohort]]) -> dict[str, Sequence[Cohort]]:
    """For each view, the data set that has the most features of it, and enough patients."""
    found = [
        (len(view.features), name, endpoints)
        for endpoints in sources
        for name, view in endpoints[0].views.items()
        if view.present.sum() >= MIN_PATIENTS
    ]
    return {name: endpoints for _, name, endpoints in sorted(found, key=lambda row: row[:2])}


def normal_scores(view: View, limit: int = MAX_FEATURES) -> tuple[pd.Index, torch.Tensor]:
    """The keys of a view's features, and each patient's normal scores within their own cohort."""
    scaler = Scaler.fit(view, "rank", limit)
    if scaler is None:
        raise UserError("A view to pretrain on has no feature that varies.")
    keys = pd.Index(map(feature_key, scaler.features))
    unique = ~keys.duplicated(keep=False)
    return keys[unique], torch.from_numpy(scaler.transform(view)[:, unique]).float()


def martingale_residuals(outcome: Outcome) -> torch.Tensor:
    """Each patient's events less those expected. Weighted by a feature, they sum to its score."""
    risk_sets = RiskSets(torch.tensor(outcome.time), torch.tensor(outcome.event))
    return risk_sets.null_residuals(len(outcome.time))


def _summarise(
    keys: pd.Index, x: torch.Tensor, endpoints: Sequence[Cohort], name: str
) -> ViewSummary:
    first = endpoints[0]
    present = first.views[name].present
    x, patients = x[torch.from_numpy(present)], first.patients[present]
    residuals, n_events = torch.zeros(len(x)), 0
    for cohort in endpoints:
        rows = patients.get_indexer(cohort.patients)
        outcome = cohort.observed[rows >= 0]
        residuals[rows[rows >= 0]] += martingale_residuals(outcome)
        n_events += int(outcome.event.sum())
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        _, singular, axes = torch.svd_lowrank(x, 3 * N_COMPONENTS, niter=4)
    loadings = (axes * singular / len(x) ** 0.5)[:, :N_COMPONENTS]
    loadings = torch.nn.functional.pad(loadings, (0, N_COMPONENTS - loadings.shape[1]))
    score = residuals.to(x.device) @ x / max(n_events, 1)
    return ViewSummary(
        list(keys), torch.column_stack([score, loadings]).half().cpu().numpy(), n_events
    )


def _covariate_effects(cohort: Cohort) -> dict[str, float]:
    encoder = CovariateEncoder.fit(cohort.covariates)
    risk_sets = RiskSets(torch.tensor(cohort.observed.time), torch.tensor(cohort.observed.event))
    x = torch.from_numpy(encoder.transform(cohort.covariates))
    effects = zip(
        encoder.columns,
        fit_ridge_cox(x, risk_sets, CLINICAL_PENALTY).tolist(),
        encoder.sd,
        strict=True,
    )
    return {column: effect / sd for column, effect, sd in effects if np.isfinite(sd)}
