"""Elastic-net Cox regression by scikit-survival, with its penalty chosen by cross-validation."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv
from torch import Tensor

from survproto.errors import UserError
from survproto.models.ridge import LinearCox
from survproto.nn.cox import RiskSets, fit_ridge_cox
from survproto.nn.dealing import deal_by_event
from survproto.nn.heads import CLINICAL_PENALTY
from survproto.nn.records import Batch


@dataclass(kw_only=True, eq=False)
class ElasticNetCox(LinearCox):
    """En-Cox. Folds of the training patients choose the penalty, by their partial likelihood.

    The log's facts hold the chosen ``penalty``, and the ``skipped_penalties`` at which the solver
    overflowed or did not converge.

    Attributes:
        penalties: The candidates, as shares of the least penalty that leaves out all omics.
        l1_ratio: The lasso's share of the penalty.
        clinical_share: The penalty on a covariate, relative to that on an omics feature.
        folds: How many choose the penalty.
    """

    penalties: Sequence[float] = (0.9, 0.75, 0.6, 0.5, 0.4, 0.3, 0.22, 0.15, 0.1)
    l1_ratio: float = 0.5
    clinical_share: float = 0.05
    folds: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.penalties, list | tuple) and self.penalties):
            raise UserError(f"model.penalties is a list of candidates, not {self.penalties!r}.")
        for share in (*self.penalties, self.l1_ratio, self.clinical_share):
            if not (isinstance(share, int | float) and 0 < share <= 1):
                raise UserError(
                    "model.penalties, l1_ratio and clinical_share are above 0 and at most 1, "
                    f"not {share!r}."
                )
        if not (isinstance(self.folds, int) and self.folds > 1):
            raise UserError(f"model.folds is a whole number of at least 2, not {self.folds!r}.")

    def learn(self, train: Batch, validation: Batch | None) -> None:
        if train.stratum.any():
            raise UserError("ElasticNetCox takes neither strata nor auxiliary cohorts.")
        shares = sorted(set(self.penalties), reverse=True)
        alphas = self._ceiling(train) * np.array(shares)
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

    def _ceiling(self, train: Batch) -> float:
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
                alphas=alphas[:n] * factors.mean(),  # the solver rescales the factors to mean 1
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
        """What each fold adds to the loss of the others, for the penalties that all can fit."""
        folds = deal_by_event(train.event, self.folds)
        total, x, risk_sets = torch.zeros(len(alphas)), train.joined(), _risk_sets(train)
        for fold in folds.unique():
            rows = (folds != fold).nonzero()[:, 0]
            if (rest := train[rows]).event.any():
                risks = self._path(rest, alphas[: len(total)]) @ x.T
                added = risk_sets.loss(risks) - _risk_sets(rest).loss(risks[:, rows])
                total = total[: len(added)] + added
        return total


def _risk_sets(patients: Batch) -> RiskSets:
    return RiskSets(patients.time, patients.event, ties="breslow")  # as the solver has them
