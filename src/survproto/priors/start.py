"""What a prior expects of one model's own features and covariates."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch

from survproto.data.features import feature_key
from survproto.nn.cox import CLINICAL_PENALTY
from survproto.nn.records import Batch, Expectation
from survproto.preprocessing.pipeline import Preprocessor
from survproto.priors.prior import Prior

COLUMN = "prior score"
MIN_FEATURES = 20
TRUST_PRECISION = 4.0  # The prior score's coefficient starts at 1, give or take a half.
EXTRA_VARIANCE = 0.02  # A new cohort may differ from the cancers by more than they do themselves.
# These are named by gene too, but are no expression.
_OTHER_KINDS = re.compile(r"(?i)cn[av]|copy|gistic|mut|maf|snv|methy|rppa|prot|atac")


@dataclass(frozen=True)
class Start:
    """Gives a model the prior's score as a last covariate, and expects each covariate's effect.

    Attributes:
        weights: For each view of the model, the prior's coefficients of its features.
        mean: The expected coefficient of each covariate column, and then of that score.
        precision: One over the variance of each expectation.
    """

    weights: dict[str, np.ndarray]
    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, prior: Prior, preprocessor: Preprocessor, patients: Batch) -> Self:
        """Fit the prior to the features that were chosen. Outcomes play no part in it."""
        weights = {}
        views = zip(preprocessor.scalers.items(), patients.views, patients.present, strict=True)
        for (name, scaler), x, present in views:
            weights[name] = np.zeros(len(scaler.features))
            if name in prior.views or not _OTHER_KINDS.search(name):
                keys = list(map(feature_key, scaler.features))
                matches = [(view, view.rows(keys)) for view in prior.views.values()]
                for view, rows in sorted(matches, key=lambda match: -(match[1] >= 0).sum())[:1]:
                    if (rows >= 0).sum() >= MIN_FEATURES:
                        sample = x[present][:: 1 + int(present.sum()) // 500].numpy()
                        weights[name] = view.agreement(rows, sample) * view.coefficients(rows)
        encoder = preprocessor.covariates
        effects = pd.DataFrame(
            [c.covariates for c in prior.cancers.values()], columns=encoder.columns, dtype=float
        )
        effects *= np.where(np.isfinite(encoder.sd), encoder.sd, 0)
        mean = effects.mean().fillna(0).clip(-1, 1)
        precision = (1 / (effects.var() + EXTRA_VARIANCE)).fillna(0).clip(CLINICAL_PENALTY)
        if not any(w.any() for w in weights.values()):
            return cls({}, mean.to_numpy(), precision.to_numpy())
        return cls(weights, np.append(mean, 1), np.append(precision, TRUST_PRECISION))

    @property
    def columns(self) -> list[str]:
        """The names of the covariate columns that it adds."""
        return [COLUMN] if self.weights else []

    def __call__(self, patients: Batch) -> Batch:
        """The patients as the model takes them."""
        covariates = patients.covariates
        if self.weights:
            views = zip(patients.views, self.weights.values(), strict=True)
            score = torch.stack([x @ torch.from_numpy(w).to(x) for x, w in views]).sum(0)
            covariates = torch.column_stack([covariates, score])
        expected = Expectation(torch.tensor(self.mean), torch.tensor(self.precision))
        return replace(patients, covariates=covariates, expected=expected)
