"""Linear Cox models with a fixed ridge penalty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor

from survproto.data.cohort import Cohort
from survproto.errors import UserError
from survproto.models.estimator import Estimator
from survproto.nn.cox import CLINICAL_PENALTY, RiskSets, clinical_prior, fit_ridge_cox
from survproto.nn.records import Batch


class LinearCox(Estimator):
    """A risk that is linear in all views and covariates. ``learn`` sets the coefficients."""

    coefficients: Tensor

    def risk(self, patients: Batch) -> Tensor:
        return patients.joined() @ self.coefficients.to(patients.covariates)

    def weights(self) -> dict[str, Any]:
        return {"coefficients": self.coefficients.numpy()}

    def restore_weights(self, weights: dict[str, Any]) -> None:
        self.coefficients = torch.tensor(weights["coefficients"])


@dataclass(kw_only=True, eq=False)
class RidgeCox(LinearCox):
    """Cox regression on all views and covariates, with the penalty ``½ λ ‖w‖²``.

    Each of the V views is first scaled to a total variance of 1/V, so that wide views do not
    outweigh narrow ones.

    Attributes:
        penalty: The λ of the omics, against the summed partial likelihood.
        clinical_penalty: The λ of the covariates, unless a prior gives theirs.
    """

    penalty: PositiveFloat = 1.0
    clinical_penalty: PositiveFloat = CLINICAL_PENALTY

    def learn(self, train: Batch, validation: Batch | None) -> None:
        widths = [x.shape[1] for x in train.views]
        precision, mean = clinical_prior(train, train.covariates.shape[1], self.clinical_penalty)
        omics = [precision.new_full((n,), self.penalty * len(widths) * n) for n in widths]
        scale = torch.cat([*omics, precision]).rsqrt()  # Then one penalty of 1 serves all columns.
        expected = torch.cat([mean.new_zeros(sum(widths)), mean]) / scale
        risk_sets = RiskSets(train.time, train.event, train.stratum)
        self.coefficients = scale * fit_ridge_cox(train.joined() * scale, risk_sets, 1.0, expected)

    def clinical_twin(self) -> Estimator:
        return ClinicalCox(clinical_penalty=self.clinical_penalty)


@dataclass(kw_only=True, eq=False)
class ClinicalCox(RidgeCox):
    """Ridge Cox regression on the covariates alone, which is the model that omics must beat.

    Attributes:
        terms: Gives the columns that the risk is linear in, if they are not just the covariates.
    """

    terms: Callable[[Tensor], Tensor] | None = None

    def learn(self, train: Batch, validation: Batch | None) -> None:
        super().learn(self._expanded(train), None)

    def risk(self, patients: Batch) -> Tensor:
        return super().risk(self._expanded(patients))

    def fit(self, train: Cohort, validation: Cohort | None = None) -> "ClinicalCox":
        if train.covariates.columns.empty:
            raise UserError(
                f"The clinical model needs covariates, and {train.name} was given none. "
                "Name columns of its clinical table in dataset.covariates."
            )
        return super().fit(replace(train, views={}, auxiliary=()))

    def _expanded(self, patients: Batch) -> Batch:
        return (
            replace(patients, covariates=self.terms(patients.covariates))
            if self.terms
            else patients
        )
