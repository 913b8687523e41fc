"""Which features drive a model's risk."""

from functools import partial

import numpy as np
import pandas as pd
import torch
from captum.attr import IntegratedGradients

from survproto.data.cohort import Cohort
from survproto.findings.coefficients import input_names, risk_at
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
    widths = [part.shape[1] for part in (*patients.views, patients.covariates)]
    x, start = patients.joined(), starts.joined()
    shares = IntegratedGradients(partial(risk_at, estimator, patients)).attribute(
        x, start, n_steps=N_STEPS, internal_batch_size=len(x)
    )
    direction = torch.cosine_similarity(shares, x - start, dim=0, eps=1e-12)
    by_view = [part.sum(1).abs().mean().item() for part in shares.split(widths, dim=1)]
    return input_names(estimator).assign(
        importance=shares.abs().mean(0).float().numpy(),
        direction=direction.float().numpy(),
        view_importance=np.repeat(by_view, widths),
    )
