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
from survproto.priors.pooling import PooledView
from survproto.priors.prior import Prior

COLUMN = "prior score"
MIN_FEATURES = 20
# The score's coefficient is expected to within this much, without any agreement and with full.
# Where the prior has nothing to say, a wider range would only let chance in.
TRUST_SD = 0.25, 0.5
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
        """Fit the prior to the features that were chosen. Outcomes play no part in it.

        The score's coefficient is expected to be the ``agreement`` of the best matched view.
        """
        weights = {name: np.zeros(len(s.features)) for name, s in preprocessor.scalers.items()}
        trust, most_matched = 0.0, 0
        views = zip(preprocessor.scalers.items(), patients.views, patients.present, strict=True)
        for (name, scaler), x, present in views:
            if match := _match(prior, name, scaler.features):
                view, rows = match
                weights[name] = view.coefficients(rows)
                if (n_matched := int((rows >= 0).sum())) > most_matched:
                    sample = x[present][:: 1 + int(present.sum()) // 500].numpy()
                    trust, most_matched = view.agreement(rows, sample), n_matched
        encoder = preprocessor.covariates
        effects = pd.DataFrame(
            [c.covariates for c in prior.cancers.values()], columns=encoder.columns, dtype=float
        )
        effects *= np.where(np.isfinite(encoder.sd), encoder.sd, 0)
        mean = effects.mean().fillna(0).clip(-1, 1)
        precision = (1 / (effects.var() + EXTRA_VARIANCE)).fillna(0).clip(CLINICAL_PENALTY)
        if not most_matched:
            return cls({}, mean.to_numpy(), precision.to_numpy())
        sd = np.interp(trust, (0, 1), TRUST_SD)
        return cls(weights, np.append(mean, trust), np.append(precision, sd**-2))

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


def _match(prior: Prior, name: str, features: list[str]) -> tuple[PooledView, np.ndarray] | None:
    """The prior's view that has the most of these features, and their rows in it."""
    if name not in prior.views and _OTHER_KINDS.search(name):
        return None
    keys = list(map(feature_key, features))
    matches = [(view, view.rows(keys)) for view in prior.views.values()]
    enough = [match for match in matches if (match[1] >= 0).sum() >= MIN_FEATURES]
    return max(enough, key=lambda match: (match[1] >= 0).sum(), default=None)
