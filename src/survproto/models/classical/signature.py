"""A short signature, which a laboratory can assay and score by hand."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveFloat, PositiveInt

from survproto.data.cohort import Cohort
from survproto.data.features import display_names
from survproto.errors import UserError
from survproto.models.classical.sparse import Candidates, refitted, sample_rows
from survproto.models.ridge import RidgeCox
from survproto.nn.records import Batch
from survproto.preprocessing.knots import MAX_Z
from survproto.preprocessing.pipeline import Preprocessor

SIZES = (1, 2, 5, 10, 20, 50, 100)  # Signatures of these lengths are scored for comparison.
MIN_TO_BALANCE = 5  # In fewer features, cancelling what they have in common cancels the signal.
MAX_FEATURES = 500
_FORMULAS = {"linear": "log1p", "heavy-tailed": "asinh", "compact": "none"}


@dataclass(kw_only=True, eq=False)
class Signature(RidgeCox):
    """Ridge Cox regression on all features, restated in the few that best reproduce its score.

    Features are chosen to follow that model's score, which is far less noisy than the outcomes.
    Paul et al. (2008) call this preconditioning. The covariates keep the ridge model's
    coefficients, and a prior shapes the score that is followed.

    Each chosen feature is a z-score that depends on no other feature. In a view whose samples
    would be normalised, the coefficients cancel any offset that all its logged values share.

    Attributes:
        n_features: The most features to keep, over all views.
        shrinkage: The ridge penalty of the restated score, relative to a feature's variance.
    """

    n_features: PositiveInt = 20
    shrinkage: PositiveFloat = 0.5

    needs_final_fit: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_features > MAX_FEATURES:
            raise UserError(f"model.n_features is at most {MAX_FEATURES}. Use ridge to keep more.")

    @property
    def normalises(self) -> bool:
        return False

    def fit_weights(self, train: Cohort, validation: Cohort | None) -> Batch:
        rows = sample_rows(train)
        patients = super().fit_weights(train, validation)[torch.from_numpy(rows)]
        score = self.full_risk(replace(patients, covariates=0 * patients.covariates)).numpy()
        whole, n_covariates = self.preprocessor, patients.covariates.shape[1]
        n_omics = sum(x.shape[1] for x in patients.views)
        self._whole = replace(self)
        self._whole.preprocessor, self._whole.start = whole, self.start
        self._whole.coefficients = self.coefficients
        self._clinical_part = self.coefficients[n_omics : n_omics + n_covariates].numpy()

        plain = {
            name: refitted(replace(s, ranks=False), np.arange(len(s.features)), train, name, False)
            for name, s in whole.scalers.items()
        }
        self._candidates = Candidates.of(replace(whole, scalers=plain), train[rows])
        self._score = score - score.mean()
        self._order = self._candidates.select(self._score, self.n_features, self.shrinkage)

        columns = np.sort(self._order)
        chosen = np.isin(np.arange(n_omics), columns)
        scalers = {
            name: replace(
                refitted(scaler, kept, train, name, normalise=False),
                balanced=self._balances(name, columns),
            )
            for name, scaler in plain.items()
            if (kept := chosen[self._candidates.views == name]).any()
        }
        self.preprocessor, self.start = replace(whole, scalers=scalers), None
        self.coefficients = torch.tensor(np.r_[self._restated(columns), self._clinical_part])
        return self.preprocessor.transform(train)

    def measure_reliance(self, patients: Batch) -> Preprocessor:
        """A missing feature counts as 0, as it does by hand. No other stands in for it."""
        fitted = super().measure_reliance(patients)
        scalers = {
            name: replace(s, reliance=s.reliance and replace(s.reliance, compensate=False))
            for name, s in fitted.scalers.items()
        }
        return replace(fitted, scalers=scalers)

    def held_out_tables(self, test: Cohort) -> dict[str, pd.DataFrame]:
        """The risks that signatures of other lengths give, and the model of all features."""
        candidates, n_all = self._candidates, self._candidates.x.shape[1]
        sizes = sorted({min(size, n_all) for size in (*SIZES, self.n_features)})
        order = candidates.select(self._score, sizes[-1], self.shrinkage, self._order)
        x = candidates.preprocessor.transform(test).joined().numpy()
        clinical = x[:, n_all:] @ self._clinical_part
        risks = {
            str(size): x[:, order[:size]] @ self._restated(order[:size]) + clinical
            for size in sizes
        }
        risks["all"] = self._whole.predict(test)
        table = pd.DataFrame(risks, test.patients).add_prefix("risk_")
        return {"signature_sizes": table.reset_index(names="patient")}

    def formula(self) -> pd.DataFrame:
        parts = []
        for name, scaler in self.preprocessor.scalers.items():
            scaling = pd.DataFrame(
                {"mean": scaler.knots.mean(axis=1), "sd": np.ptp(scaler.knots, axis=1) / MAX_Z / 2},
                np.flatnonzero(scaler.measured),
            )
            names = {"feature": scaler.features, "symbol": display_names(scaler.features)}
            transform = _FORMULAS[scaler.normaliser.scale]
            table = pd.DataFrame({"view": name, **names, "transform": transform, "limit": MAX_Z})
            parts.append(table.join(scaling))
        encoder = self.preprocessor.covariates
        varies = np.isfinite(encoder.sd)
        limits = np.divide(encoder.max_distance, encoder.sd, out=0 * encoder.mean, where=varies)
        names = {"feature": encoder.columns, "symbol": encoder.columns}
        scales = {"transform": "none", "limit": limits, "mean": encoder.mean, "sd": encoder.sd}
        parts += [pd.DataFrame({"view": "clinical", **names, **scales})] if varies.size else []
        table = pd.concat(parts, ignore_index=True)
        table = table.assign(coefficient=self.coefficients.numpy(), cutoff=self.threshold)
        columns = ["view", "feature", "coefficient", "transform", "mean", "sd", "limit", "cutoff"]
        return table.loc[np.isfinite(table["sd"]), [*columns, "symbol"]]

    def _balances(self, view: str, columns: np.ndarray) -> bool:
        """Whether the coefficients of these columns are to cancel a common offset in the view."""
        normalised = self._whole.preprocessor.scalers[view].normaliser.method != "none"
        return normalised and int((self._candidates.views[columns] == view).sum()) >= MIN_TO_BALANCE

    def _restated(self, columns: np.ndarray) -> np.ndarray:
        candidates, balanced = self._candidates, []
        for name, scaler in candidates.preprocessor.scalers.items():
            own = candidates.views == name
            if self._balances(name, columns):
                balanced.append(np.zeros(len(own)))
                balanced[-1][own] = 2 * MAX_Z / np.ptp(scaler.knots, axis=1)
        constraints = np.reshape(balanced, (-1, len(candidates.views)))
        return candidates.regress(self._score, columns, self.shrinkage, constraints)
