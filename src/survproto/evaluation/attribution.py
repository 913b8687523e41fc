"""Which features drive a model's risk."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from survproto.data.cohort import Cohort
from survproto.models.estimator import Estimator

MAX_PATIENTS = 256
N_STEPS = 8


def attribute(estimator: Estimator, train: Cohort, test: Cohort) -> pd.DataFrame:
    """Integrated gradients of the risk on the standardised features, summarised over test patients.

    Each patient's path starts at a randomly drawn training patient. It cannot start at the mean
    patient, the zero vector, because a model that scales its input to length 1 jumps there.

    Returns:
        One row for each ``view`` and ``feature``. ``importance`` is the mean absolute attribution.
        ``direction`` is positive if higher values of the feature raise the risk. For
        ``view_importance``, each patient's attributions are first summed over the view, so that
        opposing features cancel.
    """
    rng = np.random.default_rng(estimator.seed)
    preprocessor = estimator.preprocessor
    test = test[rng.permutation(len(test))[:MAX_PATIENTS]]
    patients, starts = (
        preprocessor.transform(cohort).to("cpu", torch.float32)
        for cohort in (test, train[rng.integers(len(train), size=len(test))])
    )
    names = {view: scaler.features for view, scaler in preprocessor.scalers.items()}
    names["clinical"] = preprocessor.covariates.columns
    widths = [len(features) for features in names.values()]

    def risk(x: Tensor) -> Tensor:
        *views, covariates = x.split(widths, dim=1)
        return estimator.full_risk(replace(patients, views=tuple(views), covariates=covariates))

    x, start = patients.joined(), starts.joined()
    shares = IntegratedGradients(risk).attribute(
        x, start, n_steps=N_STEPS, internal_batch_size=len(x)
    )
    direction = torch.cosine_similarity(shares, x - start, dim=0, eps=1e-12)
    by_view = [part.sum(1).abs().mean().item() for part in shares.split(widths, dim=1)]
    labels = [(view, feature) for view, features in names.items() for feature in features]
    return pd.DataFrame(labels, columns=["view", "feature"]).assign(
        importance=shares.abs().mean(0).float().numpy(),
        direction=direction.float().numpy(),
        view_importance=np.repeat(by_view, widths),
    )
