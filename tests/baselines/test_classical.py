"""The forest and the elastic net."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

from survproto.concordance import harrell_c
from survproto.data.simulated import simulate
from survproto.errors import UserError
from survproto.models.classical.trees import flatten, route
from survproto.models.elastic_net import ElasticNetCox
from survproto.models.estimator import FitLog
from survproto.models.forest import SurvivalForest

pytestmark = pytest.mark.filterwarnings("error")
MODELS = [SurvivalForest(n_trees=30, calibration_folds=0), ElasticNetCox(calibration_folds=0)]


def learn(model, patients):
    model = replace(model)
    model.log = FitLog()
    model.learn(patients, None)
    return model


@pytest.mark.parametrize("min_leaf", [3, 60])  # at 60, each tree is a single leaf
def test_routing_gives_the_librarys_predictions(draw, min_leaf):
    train, columns = draw(60), np.array([3, 0, 7, 13, 13])
    forest = RandomSurvivalForest(8, min_samples_leaf=min_leaf, low_memory=True, random_state=0)
    forest.fit(train.joined()[:, columns].numpy(), Surv.from_arrays(train.event, train.time))
    nodes = flatten(forest.estimators_, train.joined()[:, columns].float().numpy(), columns)
    on_thresholds = nodes["value"][:, None].repeat(14, axis=1)
    x = np.concatenate([draw(40).joined().numpy(), on_thresholds])
    assert route(nodes, x) == pytest.approx(forest.predict(x[:, columns]))


@pytest.mark.parametrize("model", MODELS, ids=["forest", "elastic net"])
def test_a_covariate_is_not_swamped_by_noise(draw, model):
    patients = draw(300, (900,))
    time = torch.empty(300).double().exponential_() / (1.5 * patients.covariates[:, 1]).exp()
    patients = replace(patients, time=time)
    test = patients[120:]
    risk = learn(model, patients[:120]).risk(test).numpy()
    best = harrell_c(test.covariates[:, 1].numpy(), test.time.numpy(), test.event.numpy())
    assert harrell_c(risk, test.time.numpy(), test.event.numpy()) > best - 0.05


@pytest.mark.parametrize("model", MODELS, ids=["forest", "elastic net"])
def test_one_event_is_enough_and_strata_are_refused(draw, model):
    patients = replace(draw(6), time=torch.arange(6.0).double(), event=torch.arange(6) == 0)
    assert learn(model, patients).risk(patients).isfinite().all()
    with pytest.raises(UserError, match="strata"):
        learn(model, replace(patients, stratum=torch.arange(6) % 2))


def test_the_elastic_net_is_optimal_at_the_stated_penalty(draw):
    train = replace(draw(80), time=torch.rand(80).double())
    weights = learn(ElasticNetCox(penalties=[0.4], l1_ratio=1), train).coefficients
    x, y = train.joined().numpy(), Surv.from_arrays(train.event, train.time)
    score = PHReg(train.time.numpy(), x, train.event.numpy()).score
    clinical = CoxPHSurvivalAnalysis(alpha=5).fit(x[:, 12:], y).coef_
    alpha = 0.4 * np.abs(score(np.r_[np.zeros(12), clinical])[:12]).max() / 80
    slopes = -torch.tensor(score(weights.numpy())) / 80
    limits, used = alpha * torch.tensor([1] * 12 + [0.05] * 2), weights != 0
    assert 0 < used[:12].sum() < 12
    assert slopes[used].numpy() == pytest.approx(-(limits * weights.sign())[used], abs=alpha / 50)
    assert (slopes[~used].abs() <= limits[~used]).all()


def test_the_penalty_is_lighter_where_there_is_signal():
    model = ElasticNetCox(penalties=[0.9, 0.3], calibration_folds=0)
    chosen = [model.fit(simulate(n_patients=120, signal=s)).log.facts["penalty"] for s in (0, 2)]
    assert chosen == [0.9, 0.3]


def test_a_penalty_that_overflows_is_skipped_and_recorded():
    cohort = simulate(n_patients=60)
    model = ElasticNetCox(penalties=[1e-9, 0.5], calibration_folds=0).fit(cohort)
    assert model.log.facts == {"penalty": 0.5, "skipped_penalties": [1e-9]}
    assert np.ptp(model.predict(cohort)) > 0


def test_overflow_at_every_penalty_is_refused(draw, monkeypatch):
    monkeypatch.setattr(CoxnetSurvivalAnalysis, "fit", Mock(side_effect=ArithmeticError))
    with pytest.raises(UserError, match="overflows at every one"):
        learn(ElasticNetCox(), draw())
