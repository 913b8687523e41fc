from dataclasses import replace

import numpy as np
import pytest
from helpers import cohort, estimator, with_outcome
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from survproto.errors import UserError


def test_each_member_is_a_ridge_cox_model_of_the_patients_it_keeps():
    train = cohort(90, missing=0.2)
    model = estimator(
        "survproto",
        "trainer.max_epochs=20",
        "model.encoder.sharing=0.5",
        "model.encoder.unit_inputs=true",
    ).fit(train)
    patients, encoder = model.preprocessor.transform(train), model.network.encoder
    x, has = patients.views[1].numpy(), patients.present[1].numpy()
    gain = np.sqrt(((x.T @ x) ** 2).sum(0) / (x**2).sum(0))
    x = x * gain / np.sqrt(((x[has] * gain) ** 2).sum(1).mean())
    prior = 20 / (20 + x.shape[1])
    x /= np.sqrt((1 - prior) * (x**2).sum(1, keepdims=True) + prior)
    kept = has & ~model.network.head.left_out[2].numpy()
    y = Surv.from_arrays(train.outcome.event, train.outcome.time)
    reference = CoxPHSurvivalAnalysis(alpha=0.35, ties="efron").fit(x[kept], y[kept])
    np.testing.assert_allclose(encoder.weights[1][:, 2], reference.coef_, atol=0.02)
    assert (model.network.head.left_out[:-1].sum(0) == 1).all()


def test_omics_lose_their_weight_when_only_the_covariates_tell():
    informative = cohort(400, covariates=["age"])
    age = informative.covariates.age.to_numpy()
    time = np.random.default_rng(0).exponential(np.exp(-age / 20) * 2e4)
    useless = with_outcome(informative, time, np.ones(400))
    slopes = [estimator("survproto").fit(c).network.head.slopes[0] for c in (informative, useless)]
    assert slopes[1] < 0.15 < 0.3 < slopes[0]


def test_it_borrows_from_an_auxiliary_cohort():
    small, test = cohort(24), cohort(500, seed=1)
    alone, helped = (
        np.corrcoef(estimator("survproto").fit(c).predict(test), test.annotations.true_risk)[0, 1]
        for c in (small, replace(small, auxiliary=(cohort(400, seed=2),)))
    )
    assert helped > alone + 0.1


def test_it_refuses_batches():
    with pytest.raises(UserError, match="batch_size=null"):
        estimator("survproto", "trainer.batch_size=16").fit(cohort())
