"""Pretraining, and what a model takes from a prior."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import cohort, config, estimator, with_outcome, write_folder
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

from survproto import SurvivalModel
from survproto.concordance import harrell_c
from survproto.config import compose
from survproto.data.cohort import View
from survproto.errors import UserError
from survproto.evaluation.external import score_new_patients
from survproto.prediction import predict
from survproto.pretraining import pretrain
from survproto.priors.pooling import PooledView
from survproto.priors.prior import Prior
from survproto.priors.summaries import CancerSummary, ViewSummary, normal_scores
from survproto.workflows import Experiment

SEEDS = {"colon": 11, "liver": 12, "lung": 13}
NETWORK = ["+experiment=pclsurv", "trainer.max_epochs=6"]


def cancer(name, **settings):
    return cohort(150, seed=SEEDS[name], **settings)


def make_prior(root, *overrides, **changed):
    for name in SEEDS:
        write_folder(changed.get(name, cancer(name)), root / "cohorts" / name)
    settings = compose([f"cohorts='{root / 'cohorts'}'", *overrides], command="pretrain")
    return pretrain(settings, root, say=lambda line: None)


@pytest.fixture(scope="module")
def prior(tmp_path_factory):
    return make_prior(tmp_path_factory.mktemp("prior"))


def c_index(model, patients):
    return harrell_c(model.predict(patients), *vars(patients.outcome).values())


def test_a_summary_is_the_cox_score_and_the_leading_components():
    patients = cancer("colon", views=["mrna"])
    summary = CancerSummary.of([[patients]], torch.device("cpu")).views["mrna"]
    x, (time, event) = (
        normal_scores(patients.views["mrna"])[1].numpy(),
        vars(patients.outcome).values(),
    )
    score = PHReg(time, x, event, ties="efron").score(np.zeros(60))
    np.testing.assert_allclose(summary.values[:, 0], score / event.sum(), atol=1e-3)
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    loadings = summary.values[:, 1:].astype(float)
    expected = axes[:, -12:] * variances[-12:] @ axes[:, -12:].T
    np.testing.assert_allclose(loadings @ loadings.T, expected, atol=0.01)


def test_pooling_solves_the_weighted_ridge_equations_on_the_genes_given():
    rng = np.random.default_rng(0)
    keys, values, weights = list("abcdef"), rng.normal(size=(2, 6, 3)), np.array([1.0, 3.0])
    pooled = PooledView.of([ViewSummary(keys, part, 1) for part in values], weights)
    kept = values[:, [4, 0, 2]]
    curvature = sum(
        w / 4 * part[:, 1:] @ part[:, 1:].T for w, part in zip(weights, kept, strict=True)
    )
    expected = np.linalg.solve(curvature + (1 + 0.003 * 3) * np.eye(3), weights / 4 @ kept[..., 0])
    found = pooled.coefficients(pooled.rows(["e", "a", "unknown", "c"]))
    np.testing.assert_allclose(found, np.insert(expected, 2, 0), rtol=1e-4)


def test_what_narrow_cancers_taught_reaches_genes_that_only_a_wide_one_has():
    loadings = np.random.default_rng(0).normal(size=(60, 2))
    keys, effect = [f"g{i}" for i in range(60)], loadings @ [1, -1]
    narrow = ViewSummary(keys[:20], np.c_[effect, loadings][:20], 1)
    wide = ViewSummary(keys, np.c_[0 * effect, loadings], 1)
    pooled = PooledView.of([narrow, narrow, wide], np.ones(3))
    np.testing.assert_allclose(
        pooled.score[pooled.rows(keys[20:])], effect[20:] * 2 / 3, rtol=0.2, atol=0.1
    )


@pytest.mark.parametrize("name", ["survproto", "ridge", "pclsurv", "en_cox"])
def test_a_prior_helps_a_small_cohort_and_is_saved_with_the_model(name, prior, tmp_path):
    train, test = cohort(24), cohort(600, seed=1)
    settings = ["model.calibration_folds=0", "trainer.max_epochs=2"]
    alone, helped = (
        SurvivalModel(name, [*settings, f"prior={p}"]).fit(train) for p in ("null", prior)
    )
    assert helped.score(test) > alone.score(test) + 0.02
    helped.save(tmp_path / "model")
    pd.testing.assert_series_equal(
        SurvivalModel.load(tmp_path / "model").predict(test), helped.predict(test)
    )


def test_training_patients_overrule_a_prior_that_is_wrong(prior):
    def reversed_(n, seed):
        drawn = cohort(n, seed=seed)
        time = np.random.default_rng(seed).exponential(900 * np.exp(drawn.annotations.true_risk))
        return with_outcome(drawn, time, np.ones(n))

    train, test = reversed_(300, 0), reversed_(600, 1)
    alone, misled = (estimator("survproto", f"prior={p}").fit(train) for p in ("null", prior))
    assert c_index(misled, test) > c_index(alone, test) - 0.015


def test_covariates_are_drawn_to_the_other_cancers_effects(prior):
    effects = []
    for name in SEEDS:
        drawn = cancer(name, covariates="standard")
        table = pd.get_dummies(drawn.covariates, dtype=float)
        x = (table - table.mean()) / [*table.std(ddof=0)[:2], 0.5, 0.5]
        fit = CoxPHSurvivalAnalysis(alpha=5, ties="efron").fit(
            x, Surv.from_arrays(drawn.outcome.event, drawn.outcome.time)
        )
        effects.append(fit.coef_[0] / table.age.std(ddof=0))
    train = cohort(30, covariates=["age"])
    sd, twin = (
        train.covariates.age.std(ddof=0),
        estimator("ridge", f"prior={prior}").fit(train).clinical,
    )
    mean, precision = np.mean(effects) * sd, 1 / (np.var(effects, ddof=1) * sd**2 + 0.02)
    z = (train.covariates.age - train.covariates.age.mean()).to_numpy()[:, None] / sd
    score = PHReg(train.outcome.time, z, train.outcome.event, ties="efron").score
    assert score(twin.coefficients.numpy()) == pytest.approx(
        precision * (twin.coefficients.item() - mean), abs=0.01
    )


@pytest.mark.parametrize("renamed", [False, True], ids=["by id", "by outcomes"])
@pytest.mark.parametrize("name", ["survproto", "pclsurv"])
def test_a_cancer_that_shares_patients_moves_no_score(name, renamed, tmp_path):
    own = cancer("liver")
    # If the cancer is to be known by its outcomes, they can only be shuffled.
    outcome = own.outcome[np.arange(150)[::-1]] if renamed else cohort(150, seed=5).outcome
    changed = replace(cohort(150, seed=6), patients=own.patients, outcome=outcome)
    patients = own[np.arange(80)]
    if renamed:
        patients = replace(patients, patients=pd.Index([f"P{i}" for i in range(80)]))
    runs = []
    for folder, liver in (("a", own), ("b", changed)):
        path = make_prior(tmp_path / folder, *NETWORK * (name == "pclsurv"), liver=liver)
        settings = config(name, f"prior={path}", "cv.folds=2", "trainer.max_epochs=2")
        runs.append(Experiment(settings, patients).evaluate())
    pd.testing.assert_frame_equal(runs[0].predictions, runs[1].predictions, check_exact=True)
    account = runs[0].tables["account"].set_index("subject")
    assert "2 cancers. Left out, so that no test patient is known: liver" in account.value["prior"]
    assert ("network" in account.value["prior"]) == (name == "pclsurv")


def test_a_cancer_is_known_by_its_score_vector_when_ids_and_times_are_changed():
    wide = {"n_features": {"mrna": 400, "mirna": 30}}
    cancers = {name: cancer(name, **wide) for name in SEEDS}
    prior = Prior(
        {name: CancerSummary.of([[c]], torch.device("cpu")) for name, c in cancers.items()}
    )
    liver = cancers["liver"]
    time = liver.outcome.time * np.random.default_rng(0).uniform(0.8, 1.2, 150)
    disguised = replace(
        with_outcome(liver, time, liver.outcome.event), patients="x" + liver.patients
    )
    assert prior.without(disguised).left_out == ("liver",)
    assert prior.without(cohort(300, **wide)).left_out == ()


def test_one_shared_test_patient_keeps_a_cancer_out_of_every_fold(prior):
    patients = cohort(40)
    ids = patients.patients.delete(0).insert(0, cancer("lung").patients[0])
    experiment = Experiment(
        config("ridge", f"prior={prior}", "cv.folds=2"), replace(patients, patients=ids)
    )
    others = patients[np.arange(1, 40)]
    assert list(replace(experiment.estimator).fit(others).used_prior.cancers) == ["colon", "liver"]


def test_validation_leaves_out_the_patients_of_the_prior(prior):
    model = SurvivalModel("ridge", [f"prior={prior}"]).fit(cohort())
    new = cohort(40, seed=1)
    ids = cancer("lung").patients[:10].append(new.patients[10:])
    new = replace(new, patients=ids)
    _, results = score_new_patients(
        model.estimator_, model.provenance_, new, {"accept_shift": False}
    )
    assert results.predictions.validated.tolist() == [False] * 10 + [True] * 30
    assert model.score(new) == model.score(new[np.arange(10, 40)])


def test_a_cancer_can_be_left_out_of_the_prior_to_validate_on_it(prior):
    lung = cancer("lung")
    with pytest.raises(UserError, match="prior_without"):
        SurvivalModel("ridge", [f"prior={prior}"]).fit(cohort()).score(lung)
    model = SurvivalModel("ridge", [f"prior={prior}", "prior_without=[lung]"]).fit(cohort())
    assert list(model.estimator_.used_prior.cancers) == ["colon", "liver"]
    assert model.score(lung) > 0.6


def test_validation_knows_a_disguised_cancer_of_the_shipped_prior(monkeypatch):
    wide = {"n_features": {"mrna": 400, "mirna": 30}}
    liver = cancer("liver", **wide)
    shipped = Prior({"liver": CancerSummary.of([[liver]], torch.device("cpu"))})
    monkeypatch.setattr(Prior, "load", lambda *_: shipped)
    model = SurvivalModel("ridge", ["prior=tcga"]).fit(cohort(**wide))
    time = liver.outcome.time * np.random.default_rng(0).uniform(0.8, 1.2, 150)
    disguised = with_outcome(liver, time, liver.outcome.event)
    with pytest.raises(UserError, match="prior has seen"):
        model.score(replace(disguised, patients="x" + liver.patients))
    assert model.score(cohort(seed=1, **wide)) > 0.6


def test_a_network_starts_from_the_pretrained_one_by_feature_name(tmp_path):
    path = make_prior(tmp_path, *NETWORK)
    stored = Prior.load(str(path)).network
    frozen = [f"prior={path}", "model.optimizer.lr=0", "model.preprocessing.max_features=25"]
    network = estimator("pclsurv", *frozen, "trainer.max_epochs=1").fit(cohort()).network
    rows = [
        stored["features"]["mrna"].index(name.replace("_", "-"))
        for name in network.layout.features[1]
    ]
    first, last = "encoder.online.1.0.weight", "encoder.decoders.1.4.bias"
    np.testing.assert_array_equal(network.get_parameter(first), stored["weights"][first][:, rows])
    np.testing.assert_array_equal(network.get_parameter(last), stored["weights"][last][rows])
    with pytest.raises(UserError, match="Pretrain with the same experiment"):
        estimator("slcgf", f"prior={path}").fit(cohort())


def test_the_named_cancer_weighs_more():
    def likeness(own):
        prior = Prior.load("tcga", own)
        summary, pooled = prior.cancers["kirp"].views["mrna"], prior.views["mrna"]
        return np.corrcoef(pooled.score[pooled.rows(summary.keys)], summary.values[:, 0])[0, 1]

    assert likeness("KIRP") > likeness(None) + 0.1
    with pytest.raises(UserError, match="the prior has no brca, only aml, blca"):
        likeness("brca")


def shaped_like_tumours(n, seed=0):
    """Patients whose genes correlate as the shipped prior's do, and the prior's own risk."""
    view, rng = Prior.load("tcga").views["mrna"], np.random.default_rng(seed)
    rows = np.argsort(-np.square(view.loadings).sum(1))[:600]
    values = rng.normal(size=(n, view.loadings.shape[1])) @ view.loadings[rows].T
    values += 0.7 * rng.normal(size=values.shape)
    mrna = View(view.keys[rows].str.upper(), values.astype("float32"), np.arange(n))
    return replace(cohort(n, seed=seed), views={"mrna": mrna}), values @ view.coefficients(rows)


def test_the_shipped_prior_is_small_and_says_nothing_of_other_data():
    assert len(files("survproto.priors").joinpath("tcga.safetensors").read_bytes()) < 5e6
    tumours, _ = shaped_like_tumours(100)
    mrna = tumours.views["mrna"]
    noise = replace(mrna, values=np.random.default_rng(0).normal(size=(100, 600)).astype("float32"))

    def expected_coefficients(**views):
        return (
            estimator("ridge", "prior=tcga").fit(replace(tumours, views=views)).start.mean.tolist()
        )

    assert expected_coefficients(expression=mrna) == [1]
    assert expected_coefficients(mrna=noise) == [0]
    assert expected_coefficients(cnv=mrna) == expected_coefficients(**cohort(100).views) == []


@pytest.mark.parametrize("with_reference", [False, True])
def test_the_shipped_prior_scores_patients_alone(with_reference, tmp_path):
    patients, expected = shaped_like_tumours(30)
    everyone = write_folder(patients, tmp_path / "all", outcomes=False)
    one = write_folder(patients[np.array([7])], tmp_path / "one", outcomes=False)

    def scored(folder, model="tcga"):
        overrides = [f"saved_model={model}", f"dataset.path={folder}"]
        overrides += [f"reference={everyone}"] * (with_reference and model == "tcga")
        out = tmp_path / f"{folder.name}-{model == 'tcga'}"
        return predict(compose(overrides, command="predict"), out)[0]["predictions"]

    table = scored(everyone)
    assert np.corrcoef(table.risk, expected)[0, 1] > 0.85
    assert scored(one).risk.item() == pytest.approx(table.risk[7])
    if with_reference:
        assert (table.risk_group == "high").sum() == 15
        assert scored(one, tmp_path / "all-True" / "model").risk.item() == pytest.approx(
            table.risk[7]
        )
    else:
        assert table.risk_group.isna().all()


def test_mistakes(prior, tmp_path):
    (tmp_path / "cut").write_bytes(prior.read_bytes()[:-50])
    for path, message in [(tmp_path / "cut", "damaged"), (tmp_path / "none", "no prior")]:
        with pytest.raises(UserError, match=message):
            estimator("ridge", f"prior={path}").fit(cohort())
    with pytest.raises(UserError, match="already exists"):
        make_prior(prior.parent)
    with pytest.raises(UserError, match="liver has no view of at least 48"):
        make_prior(tmp_path, liver=cohort(20))
