"""Any estimator of scikit-survival, on the same folds and preprocessing as every other model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, clone
from sksurv.util import Surv
from torch import Tensor

from survproto.errors import UnsavableModelError, UserError
from survproto.models.classical.trees import flatten, route
from survproto.models.estimator import Estimator
from survproto.nn.records import Batch

_N_TRIALS = 64  # random patients, on whom the arrays must give the estimator's own risks
_BLOCK = 512


@dataclass(kw_only=True, eq=False)
class ScikitSurvival(Estimator):
    """Fits an estimator to all views and covariates, side by side.

    A fitted estimator that proves to be linear, or a sum of decision trees, is turned into arrays.
    Any other can be cross-validated but not saved, because that would take pickle.

    Attributes:
        estimator: The unfitted estimator. If its ``random_state`` is unset, the run's seed sets it.
    """

    estimator: BaseEstimator

    @property
    def differentiable(self) -> bool:
        return "coefficients" in self._arrays

    def learn(self, train: Batch, validation: Batch | None) -> None:
        if train.stratum.any():
            raise UserError(f"{self._name} takes neither strata nor auxiliary cohorts.")
        self._fitted = fitted = clone(self.estimator)
        seeds = (k for k, v in fitted.get_params().items() if "random_state" in k and v is None)
        fitted.set_params(**dict.fromkeys(seeds, int(torch.randint(2**31, ()))))
        x = train.joined().numpy()
        try:
            fitted.fit(x, Surv.from_arrays(train.event.numpy(), train.time.numpy()))
        except (ValueError, ArithmeticError) as error:
            raise UserError(f"{self._name} cannot be fitted: {error}") from error
        trials = np.r_[x[:_N_TRIALS], torch.randn(_N_TRIALS, x.shape[1]).numpy()]
        self._arrays = self._as_trees(x, trials) or self._as_linear(trials)

    def risk(self, patients: Batch) -> Tensor:
        x, arrays = patients.joined(), self._arrays
        if "coefficients" in arrays:
            return x @ torch.from_numpy(arrays["coefficients"]).to(x) + arrays["intercept"]
        if "nodes" in arrays:
            risks = arrays["slope"] * route(arrays["nodes"], x.numpy()) + arrays["intercept"]
            return torch.from_numpy(risks).to(x)
        return torch.from_numpy(self._library_risk(x.numpy())).to(x)

    def clinical_twin(self) -> Estimator:
        return replace(self)

    def weights(self) -> dict[str, Any]:
        if not self._arrays:
            raise UnsavableModelError(
                f"{self._name} cannot be saved without pickle, which could run code when it is "
                "loaded. Only linear models and sums of trees can."
            )
        return self._arrays

    def restore_weights(self, weights: dict[str, Any]) -> None:
        self._arrays = weights

    @property
    def _name(self) -> str:
        return type(self.estimator).__name__

    def _library_risk(self, x: np.ndarray) -> np.ndarray:
        # Some estimators predict a time instead. The library's own ``score`` tells them apart so.
        sign = 1.0 if getattr(self._fitted, "_predict_risk_score", True) else -1.0
        return sign * self._fitted.predict(x)

    def _as_linear(self, trials: np.ndarray) -> dict[str, Any]:
        n = trials.shape[1]
        intercept = float(self._library_risk(np.zeros((1, n)))[0])
        steps = (np.eye(min(_BLOCK, n - start), n, start) for start in range(0, n, _BLOCK))
        coefficients = np.concatenate([self._library_risk(step) for step in steps]) - intercept
        faithful = self._reproduces(trials @ coefficients + intercept, trials)
        return {"coefficients": coefficients, "intercept": intercept} if faithful else {}

    def _as_trees(self, x: np.ndarray, trials: np.ndarray) -> dict[str, Any]:
        members = np.array(getattr(self._fitted, "estimators_", [self._fitted]), object).ravel()
        if not all(hasattr(member, "tree_") for member in members):
            return {}
        nodes = flatten(list(members), x.astype(np.float32), np.arange(x.shape[1]))
        terms = np.c_[route(nodes, trials), np.ones(len(trials))]
        slope, intercept = np.linalg.lstsq(terms, self._library_risk(trials))[0].tolist()
        faithful = self._reproduces(terms @ [slope, intercept], trials)
        return {"nodes": nodes, "slope": slope, "intercept": intercept} if faithful else {}

    def _reproduces(self, risks: np.ndarray, trials: np.ndarray) -> bool:
        expected = self._library_risk(trials)
        return np.allclose(risks, expected, rtol=1e-9, atol=1e-7 * np.ptp(expected))
