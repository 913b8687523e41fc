import hydra
import numpy as np
import pandas as pd
import pytest
from helpers import cohort, frames
from hydra.core.global_hydra import GlobalHydra
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sksurv.util import Surv

from survproto import SurvivalModel
from survproto.errors import UserError

X, y = frames(cohort(120, signal=2))


def test_scikit_learn_can_tune_it_on_one_frame_and_a_structured_array():
    grid = {"overrides": [["dataset.covariates=[age]", f"model.penalty={p}"] for p in (1, 1e6)]}
    search = GridSearchCV(SurvivalModel("ridge"), grid, cv=2, error_score="raise")
    search.fit(pd.concat(X, axis=1), Surv.from_dataframe("event", "time", y))
    assert search.best_index_ == 0
    assert search.best_score_ > 0.7


def test_results_keep_the_callers_ids_and_order():
    plain, outcomes = X["mrna"].reset_index(drop=True), y.reset_index(drop=True)
    model = SurvivalModel("ridge").fit(plain, outcomes)
    pd.testing.assert_series_equal(
        model.predict(plain.loc[[30, 4, 100]]), model.predict(plain)[[30, 4, 100]]
    )
    assert model.predict_survival_function(plain[:2], [1, 365]).shape == (2, 2)


def test_a_row_of_gaps_is_an_absent_view():
    model = SurvivalModel("survproto").fit(X, y)
    gaps = {**X, "mirna": X["mirna"].mask(pd.Series(np.arange(120) < 5, y.index), axis=0)}
    pd.testing.assert_series_equal(
        model.predict(gaps), model.predict({**X, "mirna": X["mirna"][5:]}).sort_index()
    )


def test_it_works_inside_the_users_own_hydra_program():
    with hydra.initialize(version_base="1.2"):
        own = GlobalHydra.instance().hydra
        results = SurvivalModel("ridge", ["cv.folds=3", "workers=1"]).cross_validate(X, y)
        assert GlobalHydra.instance().hydra is own
        assert str(hydra.version.getbase()) == "1.2"
    assert results.predictions.fold.value_counts().tolist() == [40] * 3
    assert results.metrics.loc["c_index", "mean"] > 0.7


def test_outcomes_in_other_units_and_codings():
    other = y.assign(time=y.time / 365.25, event=y.event + 1)
    model = SurvivalModel("ridge", ["dataset.time_unit=years", "dataset.event_coding={1:0,2:1}"])
    usual = SurvivalModel("ridge").fit(X, y)
    assert model.fit(X, other).score(X, other) == usual.score(X, y)
    np.testing.assert_allclose(*(m.predict_survival_function(X, 400.5) for m in (model, usual)))


def test_a_view_that_few_patients_have_does_not_stop_the_folds():
    rare = {**X, "rppa": X["mrna"][:3]}
    results = SurvivalModel("survproto", ["workers=1"]).cross_validate(rare, y)
    assert results.metrics.loc["c_index", "mean"] > 0.7


def test_mistakes(tmp_path):
    with pytest.raises(NotFittedError):
        SurvivalModel().predict(X)
    with pytest.raises(UserError, match="bind by name"):
        SurvivalModel().fit(X["mrna"].to_numpy(), y)
    with pytest.raises(UserError, match="experiment/nope"):
        SurvivalModel("nope").fit(X, y)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="already exists"):
        SurvivalModel("ridge").fit(X, y).save(tmp_path)
