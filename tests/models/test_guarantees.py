"""What every shipped experiment promises."""

import sys
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import EXPERIMENTS, METHODS, cohort, config, estimator, frames, with_outcome

from survproto import SurvivalModel
from survproto.concordance import harrell_c
from survproto.workflows import Experiment

BRIEF = "trainer.max_epochs=2"
every_experiment = pytest.mark.parametrize("name", EXPERIMENTS)


@cache
def patients():
    """A cohort with gaps of every kind, whose one test fold is its first 20 patients."""
    drawn = cohort(70, missing=0.2, covariates="standard")
    drawn.views["mrna"].values[::7, ::5] = np.nan
    return replace(drawn, folds=pd.DataFrame({"repeat_0": np.where(np.arange(70) < 20, 0, -1)}))


def predictions(name, drawn, *overrides):
    table = Experiment(config(name, BRIEF, *overrides), drawn).evaluate().predictions
    return table.drop(columns=["time", "event"])


@every_experiment
def test_other_test_patients_and_test_outcomes_move_no_score(name):
    """Exact equality also shows that one seed gives one result."""
    drawn, rng = patients(), np.random.default_rng(0)
    time, event = drawn.outcome.time.copy(), drawn.outcome.event.copy()
    time[:20], event[:20] = rng.uniform(1, 9000, 20), ~event[:20]
    views = {}
    for key, view in drawn.views.items():
        values, rows = view.values.copy(), view.rows[5:20][view.present[5:20]]
        values[rows] = rng.uniform(0, 1000, values[rows].shape)
        views[key] = replace(view, values=values)
    covariates = drawn.covariates.copy()
    covariates.iloc[5:20, covariates.columns.get_loc("age")] = 200.0
    changed = replace(with_outcome(drawn, time, event), views=views, covariates=covariates)
    calibration = [] if name in METHODS else ["model.calibration_folds=0"]
    before, after = (predictions(name, c, *calibration) for c in (drawn, changed))
    pd.testing.assert_frame_equal(before[:5], after[:5], check_exact=True)
    assert not np.allclose(before.risk[5:], after.risk[5:])


def test_the_papers_protocol_does_let_test_outcomes_in():
    drawn = patients()
    time = np.where(np.arange(70) < 20, 9000 - drawn.outcome.time, drawn.outcome.time)
    reversed_ = with_outcome(drawn, time, drawn.outcome.event)
    runs = [
        predictions("pclsurv", c, "protocol=paper", "trainer.max_epochs=6")
        for c in (drawn, reversed_)
    ]
    assert not np.allclose(runs[0].risk, runs[1].risk)


@every_experiment
def test_a_saved_model_scores_a_patient_the_same_alone_and_in_any_order(name, tmp_path):
    X, y = frames(patients())
    settings = [
        BRIEF,
        "dataset.covariates=standard",
        "dataset.complete=false",
        "model.calibration_folds=0",
    ]
    model = SurvivalModel(name, settings).fit(X, y)
    new, _ = frames(cohort(25, missing=0.2, seed=1))
    expected = model.predict(new)
    model.save(tmp_path / "model")
    loaded = SurvivalModel.load(tmp_path / "model")
    shuffled = {key: frame.iloc[::-1, ::-1] for key, frame in reversed(new.items())}
    np.testing.assert_allclose(
        loaded.predict(shuffled)[expected.index], expected, rtol=0, atol=1e-9
    )
    for one in expected.index[[0, -1]]:
        alone = {key: frame.loc[[one]] for key, frame in new.items() if one in frame.index}
        assert loaded.predict(alone).item() == pytest.approx(expected[one], abs=1e-9)


@every_experiment
def test_signal_is_learnt(name):
    covariates = "standard" if name == "clinical" else ()
    train = cohort(300, signal=1.5, covariates=covariates)
    test = cohort(800, signal=1.5, covariates=covariates, seed=1)
    risk = estimator(name).fit(train).predict(test)
    assert 0.6 - 0.03 * (name == "clinical") < harrell_c(risk, *vars(test.outcome).values()) < 0.95


@pytest.mark.parametrize("name", METHODS)
def test_cross_validation_scores_chance_on_noise(name):
    """With this many features, a model that had seen the test patients would rank them well."""
    noise = cohort(200, signal=0, covariates="standard", n_features={"mrna": 300, "mirna": 100})
    settings = config(name, "cv.folds=2", "model.calibration_folds=0")
    assert 0.38 < Experiment(settings, noise).evaluate().metrics.loc["c_index", "mean"] < 0.6


def test_another_seed_gives_another_result():
    first, second = (predictions("pclsurv", patients(), f"seed={seed}").risk for seed in (0, 1))
    assert not np.allclose(first, second)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("platform", ["linux", "darwin"], ids=["forked", "spawned"])
def test_workers_change_nothing(platform, monkeypatch):
    system = SimpleNamespace(platform=platform, modules=sys.modules)
    monkeypatch.setattr("survproto.evaluation.parallel.sys", system)
    one, two = (predictions("pclsurv", cohort(), f"workers={n}", "cv.folds=2") for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
