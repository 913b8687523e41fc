"""Intervals and p-values: against formulas written out in full, and by their error rates."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sksurv.compare import compare_survival
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

from survproto import SurvivalModel
from survproto.concordance import paper_auc
from survproto.evaluation.inference import hazards, ranking
from survproto.evaluation.inference.estimates import Estimate
from survproto.evaluation.inference.likelihood import PartialLikelihood
from survproto.evaluation.inference.pairs import count_pairs
from survproto.evaluation.inference.summary import infer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def predictions(n=200, folds=1, effect=0.5, seed=0):
    """Patients whose hazard follows ``clinical_risk`` and, by ``effect``, ``omics_score``."""
    rng = np.random.default_rng(seed)
    clinical, omics = rng.normal(size=(2, n))
    death = rng.exponential(1000 / np.exp(0.7 * clinical + effect * omics))
    lost = rng.uniform(0, 5000, n)
    return pd.DataFrame(
        {
            "patient": [f"P{i:05}" for i in range(n)],
            "repeat": 0,
            "fold": np.arange(n) % folds,
            "time": np.minimum(death, lost),
            "event": death < lost,
            "risk": clinical + omics,
            "risk_group": np.where(clinical + omics > 0, "high", "low"),
            "clinical_risk": clinical,
            "omics_score": omics,
        }
    )


def all_pairs(table, *same):
    """The matrices of comparable pairs and of their credit, with the earlier patient in the row."""
    risk, time, event = (table[name].to_numpy() for name in ("risk", "time", "event"))
    pairs = np.c_[event] & ((np.c_[time] < time) | ((np.c_[time] == time) & ~event))
    for name in same:
        pairs &= np.c_[table[name]] == table[name].to_numpy()
    return pairs, pairs * ((np.c_[risk] > risk) + (np.c_[risk] == risk) / 2)


@pytest.mark.parametrize("n", [1, 2, 17, 64, 150])
def test_each_patients_pairs_are_those_of_a_full_list(n):
    table = predictions(n, folds=3, seed=n).round({"risk": 1, "time": -2})
    pairs, credit = all_pairs(table, "fold")
    counted = count_pairs(*(table[name].to_numpy() for name in ("risk", "time", "event", "fold")))
    expected = [pairs.sum(1), pairs.sum(0), credit.sum(0) + credit.sum(1)]
    np.testing.assert_array_equal(counted, expected)


def test_the_c_index_within_sites_pools_the_pairs_of_each_hospital():
    table = predictions(folds=2)
    table["site"] = pd.qcut(table["clinical_risk"], [0, 0.1, 0.5, 1], ["A", "B", "C"]).astype(
        object
    )
    table.loc[::9, "site"] = np.nan
    folds = [all_pairs(rows, "site") for _, rows in table.dropna().groupby("fold")]
    expected = np.mean([credit.sum() / pairs.sum() for pairs, credit in folds])
    assert infer(table)["c_index_within_sites"]["estimate"] == pytest.approx(expected)
    hospital_alone = table.assign(risk=table["site"].map({"A": 0, "B": 1, "C": 2}).fillna(1))
    assert infer(hospital_alone)["c_index"]["low"] > 0.5
    assert infer(hospital_alone)["c_index_within_sites"]["estimate"] == 0.5


def test_joined_cohorts_get_no_credit_for_being_told_apart():
    table = predictions(300, folds=3, effect=2)
    table["stratum"] = np.where(table["omics_score"] > 0.5, "ill", "well")
    found = infer(table.assign(risk=table["clinical_risk"] + 100 * (table["stratum"] == "ill")))
    blocks = [
        all_pairs(rows.assign(risk=rows["clinical_risk"]))
        for _, rows in table.groupby(["fold", "stratum"])
    ]
    expected = np.mean([credit.sum() / pairs.sum() for pairs, credit in blocks])
    assert found["c_index_within"]["estimate"] == pytest.approx(expected)
    assert found["c_index"]["estimate"] > expected + 0.05
    assert found["added_value"] == {"estimate": 0, "low": 0, "high": 0, "p": None}


@pytest.mark.parametrize("metric", ["c_index", "paper_auc"])
def test_an_external_interval_is_the_jackknifes(metric):
    def score(rows):
        if metric == "paper_auc":
            return paper_auc(*(rows[name].to_numpy() for name in ("risk", "time", "event")))
        pairs, credit = all_pairs(rows)
        return credit.sum() / pairs.sum()

    table = predictions()
    left_out = special.logit([score(table.drop(row)) for row in table.index])
    margin = 1.96 * np.sqrt((len(table) - 1) * left_out.var())
    expected = special.expit(special.logit(score(table)) + np.array([0, -margin, margin]))
    found = getattr(ranking, metric)(table).interval()
    assert found.estimate == pytest.approx(expected[0])
    np.testing.assert_allclose(found, expected, atol=0.003)


def test_repeating_the_same_predictions_does_not_narrow_an_interval():
    once = predictions(600, folds=3)
    expected = ranking.c_index(once).interval()
    for column in ("repeat", "replicate"):
        twice = pd.concat(once.assign(**{column: i}) for i in (0, 1)).sample(frac=1, random_state=0)
        assert ranking.c_index(twice).interval() == pytest.approx(expected, abs=2e-4)


def test_the_scale_of_each_folds_risk_changes_nothing():
    table = predictions(folds=4)
    rescaled = table.assign(
        risk=np.exp(table["risk"]) + 50 * table["fold"],
        clinical_risk=(table["clinical_risk"] + 7) * (1 + table["fold"]),
        omics_score=table["omics_score"] / 10,
    )
    for name, entry in infer(table).items():
        assert infer(rescaled)[name] == pytest.approx(entry)


def test_score_residuals_are_the_effect_of_each_patient_on_the_gradient():
    table = predictions(30).assign(stratum=np.arange(30) % 2)
    x, beta = table[["omics_score", "clinical_risk"]].to_numpy(), np.array([0.3, -0.5])

    def gradient(weights):
        total = 0
        for i in np.flatnonzero(table["event"]):
            at_risk = (table["time"] >= table["time"][i]) & (table["stratum"] == i % 2)
            mean = np.average(x, axis=0, weights=weights * at_risk * np.exp(x @ beta))
            total += weights[i] * (x[i] - mean)
        return total

    expected = [(gradient(1 + step) - gradient(1 - step)) / 2e-5 for step in 1e-5 * np.eye(30)]
    found = PartialLikelihood(table).derivatives(x, beta).scores
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_external_validation_gets_the_plain_log_rank_test_and_cox_model():
    table = predictions(effect=0)
    found, high = infer(table), (table[["risk_group"]] == "high").astype(float)
    outcomes = Surv.from_arrays(table["event"], table["time"])
    expected = compare_survival(outcomes, table["risk_group"])[1]
    assert found["risk_groups"]["p"] == pytest.approx(expected, rel=1e-6, abs=0)
    terms = table[["omics_score", "clinical_risk"]]
    for name, x in {"risk_groups": high, "omics_score": terms / terms.std()}.items():
        fit = PHReg(table["time"], x, table["event"]).fit()
        expected = np.exp([fit.params[0], *fit.conf_int()[0]])
        ratios = [found[name][key] for key in ("hazard_ratio", "low", "high")]
        np.testing.assert_allclose(ratios, expected, rtol=3e-3)


def test_cross_validation_widens_only_the_learned_term_and_by_the_expected_factor():
    table = predictions(4000, folds=5, effect=0)
    table["risk_group"] = np.where(table["omics_score"] > 0, "high", "low")
    groups = table[["clinical_risk"]].assign(high=table["risk_group"] == "high").iloc[:, ::-1]
    # A normal score and its split at the median correlate by the square root of 2/π.
    cases = [(table[["omics_score", "clinical_risk"]], 2), (groups, 1 + np.sqrt(2 / np.pi))]
    for terms, factor in cases:
        fits = hazards.cox(table, terms, "omics_score"), hazards.cox(table, terms)
        wide, plain = (np.log(fit["high"] / fit["low"]) for fit in fits)
        np.testing.assert_allclose((wide / plain) ** 2, [factor, 1], rtol=0.02)


@pytest.mark.parametrize("folds", [1, 5])
def test_an_interval_excludes_no_effect_exactly_when_p_is_below_five_percent(folds):
    significant = []
    for seed in range(20):
        table = predictions(30 * (1 + folds // 2), folds, seed=seed).round({"time": -2})
        found = infer(table)
        for name, null in {"risk_groups": 1, "omics_score": 1, "added_value": 0}.items():
            entry = found[name]
            significant.append(entry["p"] < 0.05)
            assert significant[-1] != (entry["low"] <= null <= entry["high"])
    assert 0.2 < np.mean(significant) < 0.8


def test_a_mean_over_cohorts_is_welchs_test():
    rng = np.random.default_rng(0)
    samples = rng.normal(0.02, 0.03, 5), rng.normal(0.01, 0.06, 15)
    mean = Estimate.average([Estimate(x.mean(), stats.sem(x) ** 2, len(x) - 1) for x in samples])
    expected = stats.ttest_ind(samples[0], -samples[1], equal_var=False)
    assert mean.p == pytest.approx(expected.pvalue)
    np.testing.assert_allclose(mean.interval()[1:], np.divide(expected.confidence_interval(), 2))


@pytest.mark.parametrize(
    ("edit", "undefined"),
    [
        (lambda t: t.assign(event=False), ["c_index", "risk_groups", "added_value", "omics_score"]),
        (lambda t: t.assign(fold=t.index), ["c_index", "added_value", "omics_score"]),
        (lambda t: t.assign(risk_group="low", omics_score=0.0), ["risk_groups", "omics_score"]),
        (lambda t: t.assign(event=t["risk_group"] == "high"), ["risk_groups"]),
        (
            lambda t: t.assign(risk=-t["time"], site=t["patient"]),
            ["c_index", "c_index_within_sites"],
        ),
    ],
)
def test_what_is_undefined_is_none(edit, undefined):
    found = json.loads(json.dumps(infer(edit(predictions(40, folds=2))), allow_nan=False))
    assert {name for name, entry in found.items() if entry["low"] is None} == set(undefined)


def test_a_cross_validation_carries_its_inference():
    settings = ["dataset.n_patients=90", "dataset.covariates=standard", "cv.folds=3", "workers=1"]
    results = SurvivalModel("ridge", settings).cross_validate()
    means, found = results.metrics["mean"], results.inference
    assert found == results.summary["inference"]
    assert list(found["c_index"]) == ["estimate", "low", "high"]
    assert list(found["risk_groups"]) == ["hazard_ratio", "low", "high", "p"]
    assert list(found["added_value"]) == ["estimate", "low", "high", "p"]
    assert found["c_index"]["estimate"] == pytest.approx(means["c_index"])
    gain = means["c_index"] - means["clinical_c_index"]
    assert found["added_value"]["estimate"] == pytest.approx(gain)


def test_on_noise_the_error_rates_hold_where_fixed_model_methods_fail(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    from error_rates import error_rates
    from trials import Design, run_trial

    design = Design("batched", 80, effect=0, repeats=1, clinical=False)
    rates = error_rates(run_trial(design, seed) for seed in range(200))
    assert len(rates) == 4
    assert 2.5 <= rates["wrong"].mean() <= 7
    assert rates["wrong"].max() <= 8.5  # A true 5% exceeds this in one of 80 sets of 200 trials.
    assert rates["fixed_wrong"].min() > 8.5


def test_the_experiments_batched_ridge_is_the_products(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "experiments")
    from trials import Design, run_trial

    batched, real = (
        run_trial(Design(model, 150, effect=0, repeats=1, clinical=False), seed=0)[0]["first"]
        for model in ("batched", "ridge")
    )
    assert batched.corr(real) > 0.97
    assert batched.std() == pytest.approx(real.std(), rel=0.1)
