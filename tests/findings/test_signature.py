import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import cohort, config, estimator, frames, with_outcome

from survproto import SurvivalModel, workflows
from survproto.errors import UserError
from survproto.storage import read_csv

WIDE = {"mrna": 150, "mirna": 120}  # Views this wide are normalised, and mirna holds counts.
QUICK = ["cv.folds=3", "wandb.mode=disabled", "prior=null"]


def drawn(n=150, **settings):
    return cohort(n, n_features=WIDE, covariates="standard", **settings)


def only(X, table):
    """The patients with nothing but the features that a table of coefficients names."""
    kept = {
        view: X[view][rows.feature] for view, rows in table.groupby("view") if view != "clinical"
    }
    return kept | {"clinical": X["clinical"]}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signature")
    workflows.train(config("signature", *QUICK), folder, drawn())
    return folder


def by_hand(path, X, patient):
    transforms = {"none": float, "log1p": math.log1p, "asinh": math.asinh}
    score = 0
    with path.open() as file:
        for row in csv.DictReader(file):
            column, _, category = row["feature"].partition("=")
            value = X[row["view"]].loc[patient, column]
            value = transforms[row["transform"]](value == category if category else value)
            z, limit = (value - float(row["mean"])) / float(row["sd"]), float(row["limit"])
            score += float(row["coefficient"]) * max(-limit, min(limit, z)) if z == z else 0
    return score, float(row["cutoff"])


def test_the_file_alone_gives_each_score_and_the_cut_off(run):
    X, _ = frames(drawn(30, seed=1))
    table, model = read_csv(run / "signature.csv"), SurvivalModel.load(run / "model")
    gene = table.query("view == 'mrna'").feature.iloc[0]
    X["mrna"].iloc[:2, X["mrna"].columns.get_loc(gene)] = np.float32([9, np.nan])
    risk = model.predict(only(X, table))
    scores, cutoffs = zip(*(by_hand(run / "signature.csv", X, p) for p in risk.index), strict=True)
    np.testing.assert_allclose(scores, risk, atol=1e-9)
    assert set(cutoffs) == {model.estimator_.threshold}
    assert (table.view != "clinical").sum() == 20
    assert set(table.view) == {"mrna", "mirna", "clinical"}
    assert table.feature.str.contains("planted").sum() >= 10


def test_folds_choose_their_own_features_and_the_page_shows_each_length(run):
    shares = read_csv(run / "signature.csv").query("view != 'clinical'").share_of_folds
    assert set((3 * shares).round(6)) <= {0, 1, 2, 3}
    assert 0 < shares.mean() < 1
    both = read_csv(run / "predictions.csv").merge(read_csv(run / "signature_sizes.csv"))
    np.testing.assert_allclose(both.risk_20, both.risk, atol=1e-9)
    assert len(read_csv(run / "tables/signature_sizes.csv")) == 8
    assert "SIM0-" not in (run / "report.html").read_text("utf-8")


def test_no_length_sees_its_test_patients_outcomes():
    patients = replace(drawn(80), folds=None)
    patients = replace(patients, folds=patients.covariates[[]].assign(r=[0] * 20 + [-1] * 60))
    time = np.where(np.arange(80) < 20, 9000 - patients.outcome.time, patients.outcome.time)
    model = SurvivalModel("signature", ["model.calibration_folds=0", "workers=1"])
    first, second = (
        model.cross_validate(c).tables["signature_sizes"]
        for c in (patients, with_outcome(patients, time, patients.outcome.event))
    )
    assert first.equals(second)


@pytest.mark.parametrize(("name", "tolerance"), [("signature", 0.02), ("en_cox", 1e-5)])
def test_a_sparse_model_needs_only_its_features_and_ignores_depth(name, tolerance):
    model = SurvivalModel(name, ["model.calibration_folds=0", "prior=null"])
    model.fit(drawn(views=["mirna"]))
    X, _ = frames(drawn(40, seed=1, views=["mirna"]))
    risk, few = model.predict(X), only(X, model.coefficients())
    assert few["mirna"].shape[1] < 60
    np.testing.assert_allclose(model.predict(few), risk, atol=1e-12)
    deeper = model.predict(few | {"mirna": 3 * few["mirna"]})
    assert (deeper - risk).abs().mean() < tolerance * risk.std()
    with pytest.raises(UserError, match="another scale"):
        model.predict(few | {"mirna": np.log1p(few["mirna"])})
    assert model.score(drawn(300, seed=2, views=["mirna"])) > 0.7


@pytest.mark.parametrize("name", ["ridge", "en_cox", "clinical", "survproto"])
def test_coefficients_times_inputs_give_the_risk(name):
    model = SurvivalModel(name, ["model.calibration_folds=0"]).fit(drawn(80))
    new, fitted = drawn(10, seed=1), model.estimator_.preprocessor
    names = [*(f for s in fitted.scalers.values() for f in s.features), *fitted.covariates.columns]
    weights = model.coefficients().set_index("feature").coefficient.reindex(names, fill_value=0)
    np.testing.assert_allclose(
        fitted.transform(new).joined().numpy() @ weights, model.predict(new), atol=1e-9
    )


def test_a_network_that_is_not_linear_has_no_coefficients():
    model = SurvivalModel("deepsurv", ["model.calibration_folds=0", "trainer.max_epochs=1"])
    with pytest.raises(UserError, match="not linear"):
        model.fit(cohort()).coefficients()


def test_a_signature_of_fewer_features_than_asked_for_keeps_them_all():
    model = estimator("signature").fit(cohort(views=["mrna"], n_features={"mrna": 7}))
    assert len(model.formula()) == 7
