"""The coefficients of any model whose risk is linear."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from survproto.models.estimator import Estimator
from survproto.nn.records import Batch

N_TRIALS = 8


def input_names(model: Estimator) -> pd.DataFrame:
    """The ``view`` and ``feature`` of each column of ``Batch.joined``."""
    names = [(view, f) for view, s in model.preprocessor.scalers.items() for f in s.features]
    names += [("clinical", column) for column in model.preprocessor.covariates.columns]
    return pd.DataFrame(names, columns=["view", "feature"])


def risk_at(model: Estimator, patients: Batch, x: torch.Tensor) -> torch.Tensor:
    """The risks that these patients would have if their joined inputs were ``x``."""
    *views, covariates = x.split([p.shape[1] for p in (*patients.views, patients.covariates)], 1)
    return model.full_risk(replace(patients, views=tuple(views), covariates=covariates))


def gradients(model: Estimator, patients: Batch, x: torch.Tensor) -> torch.Tensor:
    """The gradient of each of those risks."""
    x = x.detach().requires_grad_()
    with torch.enable_grad():
        return torch.autograd.grad(risk_at(model, patients, x).sum(), x)[0]


def slopes(model: Estimator) -> np.ndarray | None:
    """The change in risk for one unit of each standardised input, or ``None`` if it varies.

    A model is linear if its gradient is the same in several random patients. That also holds for
    a network of linear parts, and the gradient includes what a prior adds.
    """
    if not model.differentiable:
        return None
    rng, preprocessor = np.random.default_rng(0), model.preprocessor
    widths = [len(scaler.features) for scaler in preprocessor.scalers.values()]
    x = torch.tensor(rng.normal(size=(N_TRIALS, sum(widths) + len(preprocessor.covariates.mean))))
    *views, covariates = x.split([*widths, x.shape[1] - sum(widths)], 1)
    patients = Batch(tuple(views), torch.ones(len(views), N_TRIALS).bool(), covariates, True)
    found = gradients(model, patients, x).numpy()
    return found[0] if np.allclose(found, found[0], rtol=1e-6, atol=1e-12) else None


def coefficient_table(model: Estimator) -> pd.DataFrame | None:
    """``view``, ``feature`` and each ``coefficient`` that is not 0, if the model is linear."""
    if (found := slopes(model)) is None:
        return None
    table = input_names(model).assign(coefficient=found)
    return table[found != 0].reset_index(drop=True)
