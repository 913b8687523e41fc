"""Patients measured in another way are scored as before, or refused with the remedy."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import cohort
from scipy.stats import zscore

from survproto import SurvivalModel
from survproto.data.cohort import View
from survproto.errors import UserError
from survproto.preprocessing import Preprocessing
from survproto.preprocessing.compatibility import check_compatible
from survproto.preprocessing.omics import Scaler
from survproto.preprocessing.reliance import Reliance

WIDTH = 300
LEVELS = np.random.default_rng(0).uniform(4, 12, WIDTH)


def changed(patients, change):
    view = patients.views["mrna"]
    values = np.asarray(change(view.values), "float32")
    return replace(patients, views={"mrna": replace(view, values=values)})


def with_genes(patients, kept):
    view = patients.views["mrna"]
    view = replace(view, features=view.features[kept], values=view.values[:, kept])
    return replace(patients, views={"mrna": view})


@cache
def drawn(kind, n, seed, covariates=()):
    forms = {"z": zscore, "log2": lambda x: x + LEVELS, "counts": lambda x: 2 ** (x + LEVELS) // 1}
    patients = cohort(
        n, views=["mrna"], n_features={"mrna": WIDTH}, seed=seed, covariates=covariates
    )
    return changed(patients, forms[kind])


@cache
def trained(kind, experiment="ridge", covariates=()):
    return SurvivalModel(experiment, ["device=cpu"]).fit(drawn(kind, 200, 0, covariates))


def view_of(values, prefix="f"):
    names = pd.Index([f"{prefix}{i:08}" for i in range(values.shape[1])])
    return View(names, values.astype("float32"), np.arange(len(values)))


@pytest.mark.parametrize(
    ("kind", "change", "tolerance"),
    [
        ("counts", lambda x: x * np.geomspace(0.01, 100, len(x))[:, None], 1e-5),
        ("counts", lambda x: (x / 3).round(), 0.02),
        ("log2", lambda x: x * np.log(2), 1e-5),
        ("log2", lambda x: x + 1, 1e-5),
    ],
)
def test_depth_base_and_offset_do_not_move_a_score(kind, change, tolerance):
    new, model = drawn(kind, 60, 1), trained(kind)
    risk = model.predict(new)
    assert (model.predict(changed(new, change)) - risk).abs().mean() < tolerance * risk.std()
    assert model.predict(new[np.array([3])]).item() == pytest.approx(risk.iloc[3], abs=1e-12)


def test_only_expression_is_normalised():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(50, WIDTH))
    views = {
        "counts": view_of(2 ** (noise + LEVELS)),
        "logs": view_of(noise + LEVELS),
        "narrow": view_of((noise + LEVELS)[:, :50]),
        "z-scores": view_of(zscore(np.exp(noise))),
        "fractions": view_of(1 / (1 + np.exp(noise + LEVELS - 8))),
        "M-values": view_of(noise + LEVELS - 8, "cg"),
        "mutations": view_of(noise > LEVELS / 8),
        "copy numbers": view_of((noise + LEVELS / 2 - 4).round().clip(-2, 2)),
    }
    methods = {name: Scaler.fit(v, "auto", None).normaliser.method for name, v in views.items()}
    assert methods == dict.fromkeys(views, "none") | {"counts": "depth", "logs": "level"}
    assert Scaler.fit(views["counts"], "auto", None, normalise=False).normaliser.method == "none"


def test_z_scored_genes_are_chosen_by_what_they_share():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 1000))
    values[:, :100] += rng.normal(size=(200, 4)) @ rng.normal(size=(4, 100))
    view = view_of(zscore(np.exp(values / 2)))
    chosen = Scaler.fit(view, "auto", 100).features
    assert view.features[:100].isin(chosen).sum() >= 70  # By variance, about 10.


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("z", lambda x: x + 1),
        ("z", lambda x: x / 5),
        ("log2", lambda x: x + 3 * np.sin(np.arange(WIDTH))),
        ("log2", zscore),
        ("log2", np.exp2),
        ("counts", np.log1p),
    ],
)
def test_a_shift_that_remains_is_refused_and_a_reference_removes_it(kind, change):
    model, new = trained(kind), drawn(kind, 100, 1)
    before, shifted = model.predict(new), changed(new, change)
    with pytest.raises(UserError, match="reference=FOLDER"):
        model.predict(shifted)
    adapted = model.adapt(shifted[np.arange(20)].blinded())
    risk = adapted.predict(shifted)
    assert np.corrcoef(risk, before)[0, 1] > 0.95
    assert 0.3 < (risk > adapted.estimator_.threshold).mean() < 0.7
    curves = adapted.predict_survival_function(shifted, [1000])
    assert (curves - model.predict_survival_function(new, [1000])).abs().mean().item() < 0.1
    assert adapted.predict(shifted[np.array([50])]).item() == pytest.approx(risk.iloc[50])
    assert model.predict(new).equals(before)


def test_a_reference_teaches_nothing_of_its_outcomes_unless_the_baseline_is_refitted():
    model, new = trained("z"), drawn("z", 300, 1)
    sicker = replace(new, outcome=replace(new.outcome, time=new.outcome.time / 4))

    def mean_survival(model, days):
        return model.predict_survival_function(new, [days]).mean().item()

    assert mean_survival(model.adapt(sicker), 250) == mean_survival(model.adapt(new), 250)
    refitted = model.adapt(sicker, refit_baseline=True)
    assert mean_survival(refitted, 250) == pytest.approx(mean_survival(model, 1000), abs=0.07)
    assert refitted.provenance_.knows(new)[0].all()
    with pytest.raises(UserError, match="9 samples of mrna, and needs 10"):
        model.adapt(new[np.arange(9)])
    with pytest.raises(UserError, match="needs 10 events"):
        model.adapt(new.blinded(), refit_baseline=True)


@pytest.mark.parametrize("n_factors", [0, 5])
@pytest.mark.parametrize("kept", [0.15, 0.5, 0.9])
def test_the_estimated_share_of_a_score_is_the_share_found_by_regression(n_factors, kept):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 200))
    x += rng.normal(size=(2000, n_factors)) @ rng.normal(size=(n_factors, 200))
    weights, known = rng.normal(size=200), rng.random((40, 200)) < kept
    reliance = Reliance.fit(x, weights, compensate=True)
    found = [np.corrcoef(x @ weights, x @ (weights * mask))[0, 1] ** 2 for mask in known]
    assert reliance.reproduced(known).mean() == pytest.approx(np.mean(found), abs=0.1)


@pytest.mark.parametrize("experiment", ["ridge", "en_cox"])
def test_missing_genes_are_judged_by_what_the_model_reads(experiment):
    model, new = trained("z", experiment), drawn("z", 100, 1)
    planted = new.views["mrna"].features.str.contains("planted")
    assert np.corrcoef(model.predict(with_genes(new, planted)), model.predict(new))[0, 1] > 0.7
    with pytest.raises(UserError, match=r"only \d+ of the model's \d+ features. They explain"):
        model.predict(with_genes(new, ~planted))


def test_half_the_genes_give_the_whole_score_and_too_few_cannot_be_normalised():
    model, new = trained("counts"), drawn("counts", 100, 1)
    half = model.predict(with_genes(new, np.arange(0, WIDTH, 2)))
    assert np.polyfit(half, model.predict(new), 1)[0] == pytest.approx(1, abs=0.15)
    with pytest.raises(UserError, match="normalise=false"):
        model.predict(with_genes(new, np.arange(30)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"age": lambda t: t.age / 10}, "age is .* unit"),
        ({"age": lambda t: zscore(t.age)}, "age is .* unit"),
        ({"age": lambda t: t.age * 12}, "age is .* unit"),
        ({"stage": lambda t: zscore(t.stage)}, "stage is .* unit"),
        ({"age": np.nan, "stage": np.nan}, "No patient has a value for age, stage"),
        ({"age": 650.0, "sex": "1"}, "(?s)2 problems.*age is 650.*sex is coded as 1"),
    ],
)
def test_covariates_in_other_units_or_without_values_are_refused(changes, message):
    new = drawn("z", 60, 1, "standard")
    with pytest.raises(UserError, match=message):
        trained("z", covariates="standard").predict(
            replace(new, covariates=new.covariates.assign(**changes))
        )


def test_a_rare_stage_is_scored_and_a_constant_covariate_is_not_needed():
    train, new = drawn("z", 200, 0, "standard"), drawn("z", 60, 1, "standard")
    early = train.covariates.assign(stage=1.0 + (np.arange(200) < 3), sex="female")
    preprocessor, _ = Preprocessing().fit(replace(train, covariates=early))
    new = replace(new, covariates=new.covariates.drop(columns="sex").assign(stage=4.0))
    check_compatible(preprocessor, new)
    assert preprocessor.transform(new).covariates.isfinite().all()


def test_without_covariates_the_omics_split_the_patients_in_half():
    model, new = trained("z", "survproto", "standard"), drawn("z", 300, 1)
    with pytest.raises(UserError, match=r"dataset.covariates=\[\]"):
        model.predict(new)
    alone = model.without_covariates()
    risk = alone.predict(new)
    assert np.corrcoef(risk, new.annotations.true_risk)[0, 1] > 0.6
    assert 0.42 < (risk > alone.estimator_.threshold).mean() < 0.58


def test_no_single_patient_of_the_same_population_is_refused():
    """Calls of one chromosome arm move together, and z-scores of counts have far outliers."""
    rng = np.random.default_rng(0)
    patients = drawn("z", 160, 0, "standard")
    arm = rng.choice([-1, 0, 2], size=(160, 1), p=[0.03, 0.9, 0.07]) * np.ones(WIDTH)
    skewed = zscore(np.exp(patients.views["mrna"].values))
    patients = replace(patients, views={"cnv": view_of(arm), "mrna": view_of(skewed)})
    preprocessor, _ = Preprocessing("rank").fit(patients[np.arange(100)])
    for rows in [np.arange(100, 160), *np.arange(100, 160)[:, None]]:
        check_compatible(preprocessor, patients[rows])
