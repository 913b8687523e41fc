"""The clinical-only twin of a model, against which the omics are judged."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import cohort, config, estimator, with_outcome
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from survproto import SurvivalModel
from survproto.concordance import harrell_c
from survproto.nn.layers import side_by_side, unit
from survproto.workflows import Experiment


def u_shaped(n, seed):
    """The young and the old die early, and the omics are noise."""
    drawn = cohort(n, seed=seed, covariates=["age"], missing=0.2)
    risk = np.abs(drawn.covariates.age.to_numpy() - 60) / 6
    time = np.random.default_rng(seed).exponential(3000 / np.exp(risk))
    return with_outcome(drawn, time, np.ones(n))


@pytest.mark.parametrize("name", ["survproto", "rsf", "boosting"])
def test_the_twin_follows_a_curved_effect_as_well_as_its_model(name, tmp_path):
    settings = ["model.calibration_folds=0", *["model.head.bend=true"] * (name == "survproto")]
    SurvivalModel(name, settings).fit(u_shaped(300, 0)).save(tmp_path / "m")
    model, test = SurvivalModel.load(tmp_path / "m").estimator_, u_shaped(1500, 1)
    whole, twin = (
        harrell_c(m.predict(test), *vars(test.outcome).values()) for m in (model, model.clinical)
    )
    assert twin > max(0.66, whole - 0.005)


def test_the_recipes_twin_is_a_cox_model_with_the_same_terms_and_patients():
    train = u_shaped(100, 0)
    age = train.covariates.age.to_numpy()
    z = (age - age.mean()) / age.std()
    x, y = np.c_[z, z.clip(0)], Surv.from_arrays(train.outcome.event, train.outcome.time)
    expected = CoxPHSurvivalAnalysis(alpha=5).fit(x, y).predict(x)
    twin = estimator("survproto", "model.head.bend=true", "prior=null").fit(train).clinical
    np.testing.assert_allclose(twin.predict(train), expected, atol=1e-4)


def test_the_omics_score_does_not_move_with_the_covariates():
    drawn = cohort(covariates=["age"])
    model = estimator("survproto").fit(drawn)
    older = replace(drawn, covariates=drawn.covariates + 10)
    assert not np.allclose(model.predict(older), model.predict(drawn))
    np.testing.assert_array_equal(*(model.predict(c, covariates=False) for c in (older, drawn)))


def test_a_run_keeps_only_the_clinical_columns_that_it_uses():
    drawn = cohort(covariates=["age"])
    extra = drawn.annotations.assign(surname="Doe", born="1950-01-01", smoker="no")
    drawn = replace(drawn, annotations=extra, simulated=False)
    settings = config("ridge", "+analysis.factors.smoker.label=Smoker", "cv.folds=2")
    columns = Experiment(settings, drawn).evaluate().tables["annotations"].columns
    assert set(columns) == {"patient", "age", "sex", "stage", "smoker"}


def test_attention_stores_no_patients_own_code():
    train = cohort()
    model = estimator("pclsurv_attention", "trainer.max_epochs=2").fit(train)
    patients = model.preprocessor.transform(train).to("cpu", torch.float32)
    codes = side_by_side(unit(model.network.encoder(patients).shared), patients.present)
    memory = model.network.fusion.memory
    assert torch.cdist(memory, codes).min() > 0.5 * torch.pdist(codes).min()
    torch.testing.assert_close(memory.mean(0), codes.mean(0))
