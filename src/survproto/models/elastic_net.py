"""Elastic-net Cox regression by scikit-survival, with its penalty chosen by cross-validation."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from sklearn.exceptions import ConvergenceWarning
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv
from torch import Tensor

from survproto.data.cohort import Cohort
from survproto.errors import UserError
from survproto.models.classical.sparse import Candidates, refitted, sample_rows, view_of_columns
from survproto.models.ridge import LinearCox
from survproto.nn.cox import CLINICAL_PENALTY, RiskSets, fit_ridge_cox
from survproto.nn.folds import folds_by_event
from survproto.nn.records import Batch

Share = Annotated[float, Field(gt=0, le=1)]
MIN_TO_NORMALISE = 20  # A view whose samples are normalised keeps at least this many features.
RESTATING_SHRINKAGE = 0.01


@dataclass(kw_only=True, eq=False)
class ElasticNetCox(LinearCox):
    """En-Cox: the Cox loss plus ``α·(ρ‖w‖₁ + ½(1 − ρ)‖w‖²)`` (Simon et al. 2011).

    Folds of the training patients choose the penalty α, by their partial likelihood.
    The log's facts hold the chosen ``penalty``, and the ``skipped_penalties`` at which the solver
    overflowed or did not converge.

    The fitted model reads only the features that have a coefficient. Where samples are normalised,
    they must then be normalised by those features alone. Such a view's score is restated in them by
    least squares, after adding the features that best stand in for the others if there are few.

    Attributes:
        penalties: The candidates, as shares of the least penalty that leaves out all omics.
        l1_ratio: The lasso's share ρ of the penalty.
        clinical_share: The penalty on a covariate, relative to that on an omics feature.
        folds: The number of folds that choose the penalty.
    """

    penalties: Annotated[Sequence[Share], Field(min_length=1)] = (
        0.9,
        0.75,
        0.6,
        0.5,
        0.4,
        0.3,
        0.22,
        0.15,
        0.1,
    )
    l1_ratio: Share = 0.5
    clinical_share: Share = 0.05
    folds: Annotated[int, Field(ge=2)] = 5

    def learn(self, train: Batch, validation: Batch | None) -> None:
        if train.stratum.any():
            raise UserError("ElasticNetCox takes neither strata nor auxiliary cohorts.")
        shares = sorted(set(self.penalties), reverse=True)
        alphas = self._largest_penalty(train) * np.array(shares)
        path = self._path(train, alphas)
        if not len(path):
            raise UserError(f"ElasticNetCox overflows at every one of model.penalties={shares}.")
        deviance = self._deviance(train, alphas[: len(path)])
        best = int(deviance.argmin()) if len(deviance) else 0
        self.coefficients = path[best]
        self.log.facts = {
            "penalty": shares[best],
            "skipped_penalties": shares[max(1, len(deviance)) :],
        }

    def fit_weights(self, train: Cohort, validation: Cohort | None) -> Batch:
        patients = super().fit_weights(train, validation)
        views, found = view_of_columns(self.preprocessor), self.coefficients.numpy()
        if not found[: len(views)].any() or (self.start and self.start.weights):
            return patients  # No feature is chosen, or the prior's score reads them all.
        rows, scalers, parts = sample_rows(train), {}, []
        for (name, scaler), x in zip(self.measured.scalers.items(), patients.views, strict=True):
            weights = found[: len(views)][views == name]
            if not len(kept := np.flatnonzero(weights)):
                continue
            if scaler.normaliser.method == "none":
                scalers[name] = refitted(scaler, kept, train, name, normalise=False)
                parts.append(weights[kept])
                continue
            score = x[rows].numpy() @ weights
            plain = refitted(scaler, np.arange(len(weights)), train, name, normalise=False)
            every = Candidates.of(replace(self.measured, scalers={name: plain}), train[rows])
            kept = np.sort(every.select(score, MIN_TO_NORMALISE, RESTATING_SHRINKAGE, kept))
            scalers[name] = refitted(scaler, kept, train, name, normalise=True)
            own = Candidates.of(replace(self.measured, scalers={name: scalers[name]}), train[rows])
            parts.append(own.regress(score, np.arange(len(kept)), RESTATING_SHRINKAGE))
        self.preprocessor = replace(self.measured, scalers=scalers)
        self.coefficients = torch.tensor(np.concatenate([*parts, found[len(views) :]]))
        return self.preprocessor.transform(train)

    def _largest_penalty(self, train: Batch) -> float:
        """The least penalty at which no omics feature is added to the clinical model."""
        risk_sets = _risk_sets(train)
        risk = train.covariates @ fit_ridge_cox(train.covariates, risk_sets, CLINICAL_PENALTY)
        residuals = torch.func.grad(risk_sets.loss)(risk)
        steepest = max(float((residuals @ x).abs().max()) for x in train.views)
        return steepest / (len(train) * self.l1_ratio)

    def _path(self, patients: Batch, alphas: np.ndarray) -> Tensor:
        """One row of coefficients for each of the falling penalties, until the solver fails."""
        x = patients.joined().numpy()
        y = Surv.from_arrays(patients.event.numpy(), patients.time.numpy())
        factors = np.ones(x.shape[1])
        factors[x.shape[1] - patients.covariates.shape[1] :] = self.clinical_share
        for n in range(len(alphas), 0, -1):
            solver = CoxnetSurvivalAnalysis(
                alphas=alphas[:n] * factors.mean(),  # The solver rescales the factors to mean 1.
                l1_ratio=self.l1_ratio,
                penalty_factor=factors,
                max_iter=10_000,
            )
            with warnings.catch_warnings(), suppress(ArithmeticError, ConvergenceWarning):
                warnings.filterwarnings("ignore", "all coefficients are zero")
                warnings.simplefilter("error", ConvergenceWarning)
                return torch.tensor(solver.fit(x, y).coef_.T)
        return torch.zeros(0, x.shape[1], dtype=torch.float64)

    def _deviance(self, train: Batch, alphas: np.ndarray) -> Tensor:
        """The cross-validated partial likelihood loss, at each penalty that every fold can fit."""
        folds = folds_by_event(train.event, self.folds)
        total, x, risk_sets = torch.zeros(len(alphas)), train.joined(), _risk_sets(train)
        for fold in folds.unique():
            rows = (folds != fold).nonzero()[:, 0]
            if (rest := train[rows]).event.any():
                risks = self._path(rest, alphas[: len(total)]) @ x.T
                added = risk_sets.loss(risks) - _risk_sets(rest).loss(risks[:, rows])
                total = total[: len(added)] + added
        return total


def _risk_sets(patients: Batch) -> RiskSets:
    return RiskSets(patients.time, patients.event, ties="breslow")  # The solver treats ties so.
