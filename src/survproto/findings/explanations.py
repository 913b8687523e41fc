"""What raises and lowers one patient's risk."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from survproto.data.cohort import Cohort
from survproto.data.features import with_symbols
from survproto.findings.coefficients import gradients, input_names, risk_at, slopes
from survproto.models.estimator import Estimator
from survproto.nn.records import Batch

N_FEATURES = 10
N_STEPS = 48
_CHUNK = 256
COLUMNS = ["patient", "kind", "view", "feature", "symbol", "contribution"]


def explain(model: Estimator, cohort: Cohort, n_features: int = N_FEATURES) -> pd.DataFrame:
    """Each patient's risk, split into contributions against a patient who is average in all inputs.

    Args:
        model: A fitted model.
        cohort: The patients. Each one's rows depend on no other.
        n_features: How many features that raise the risk to list for each, and as many that lower.

    Returns:
        The ``COLUMNS``. ``kind`` is ``view`` for the sum over a view, ``covariate`` or ``feature``.
    """
    patients, linear = model.preprocessor.transform(cohort.blinded()), slopes(model)
    names = with_symbols(input_names(model))
    n_omics = sum(x.shape[1] for x in patients.views)
    levels = model.preprocessor.covariates.levels
    covariate = [name for name, kinds in levels.items() for _ in ([0] if kinds is None else kinds)]
    views = pd.get_dummies(names["view"], dtype=float)
    covariates = pd.get_dummies(pd.Series([None] * n_omics + covariate), dtype=float)
    sums = np.hstack([views, covariates])
    labels = pd.concat(
        [
            pd.DataFrame({"kind": "view", "view": views.columns}),
            pd.DataFrame({"kind": "covariate", "view": "clinical", "feature": covariates.columns}),
            names[:n_omics].assign(kind="feature"),
        ],
        ignore_index=True,
    )
    tables = []
    for start in range(0, len(patients), _CHUNK):
        shares = contributions(model, patients[start : start + _CHUNK], linear)
        omics = shares[:, :n_omics]
        place = np.argsort(np.argsort(-omics, axis=1, kind="stable"), axis=1)
        listed = np.where(omics > 0, place, n_omics - 1 - place) < n_features
        values = np.hstack([shares @ sums, omics])
        rows, columns = np.nonzero(
            np.hstack([np.ones((len(omics), sums.shape[1])), listed & (omics != 0)])
        )
        table = labels.iloc[columns].assign(row=start + rows, contribution=values[rows, columns])
        tables.append(table)
    table = pd.concat(tables)
    table["section"] = table["kind"].map({"view": 0, "covariate": 1, "feature": 2})
    table = table.sort_values(["row", "section", "contribution"], ascending=[True, True, False])
    return table.assign(patient=cohort.patients[table["row"]])[COLUMNS].reset_index(drop=True)


def contributions(model: Estimator, patients: Batch, linear: np.ndarray | None) -> np.ndarray:
    """``(n_patients, n_inputs)`` contributions, given the model's ``slopes`` if it has any."""
    x = patients.joined()
    if linear is not None:
        return x.numpy() * linear
    if model.differentiable:
        return _integrated_gradients(model, patients, x).numpy()
    return np.array([_occlusions(model, patients[i : i + 1]) for i in range(len(x))])


def _integrated_gradients(model: Estimator, patients: Batch, x: Tensor) -> Tensor:
    """The method of Sundararajan et al. (2017), along the line from the average patient."""
    nodes, weights = np.polynomial.legendre.leggauss(N_STEPS)
    total = torch.zeros_like(x)
    for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        total += weight * gradients(model, patients, node * x)
    return total * x


@torch.no_grad()
def _occlusions(model: Estimator, patient: Batch) -> np.ndarray:
    """For a model without gradients: how far the risk falls when one input is made average."""
    x = patient.joined()
    risks = []
    for columns in torch.arange(x.shape[1]).split(_CHUNK):
        changed = x.repeat(len(columns), 1).scatter(1, columns[:, None], 0)
        risks.append(risk_at(model, patient[torch.zeros_like(columns)], changed))
    return (model.full_risk(patient) - torch.cat(risks)).numpy()
