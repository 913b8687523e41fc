"""The report's statistics against scikit-survival and against formulas written out in full."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import survproto.conf
import yaml
from scipy import stats
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

from survproto.errors import UndefinedMetricError, UserError
from survproto.evaluation.inference.calibration import calibration
from survproto.evaluation.inference.curves import kaplan_meier
from survproto.evaluation.inference.factors import Analysis, Factor
from survproto.evaluation.inference.hazards import cox, log_rank

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def outcomes(people):
    return Surv.from_arrays(people["event"], people["time"])


def reference_ratios(people, terms):
    return np.exp(CoxPHSurvivalAnalysis(ties="efron").fit(terms, outcomes(people)).coef_)


def test_kaplan_meier_and_its_band_match_scikit_survival(make_patients):
    people = make_patients(150)
    time, survival, band = kaplan_meier_estimator(
        people["event"] == 1, people["time"], conf_type="log-log"
    )
    steps = kaplan_meier(people).query("0 < survival < 1")
    at = np.searchsorted(time, steps["time"])
    np.testing.assert_allclose(steps[["survival", "low", "high"]], np.c_[survival, band.T][at])


def test_a_group_without_deaths_gets_the_exact_binomial_interval():
    group = pd.DataFrame({"time": [100] * 4 + [800] * 16, "event": False})
    table = calibration(group, pd.Series(0.9, group.index), 365)
    expected = stats.binomtest(16, 16).proportion_ci()
    np.testing.assert_allclose(table[["observed", "low", "high"]], [[1, *expected]])


def test_a_group_without_survivors_keeps_an_upper_limit():
    curve = kaplan_meier(pd.DataFrame({"time": range(1, 11), "event": True}))
    assert curve[["survival", "low"]].iloc[-1].tolist() == [0, 0]
    assert curve["high"].iloc[-1] >= stats.binomtest(0, 10).proportion_ci().high


@pytest.mark.parametrize("n_groups", [2, 4])
def test_log_rank_matches_scikit_survival(make_patients, n_groups):
    people = make_patients(150)
    people["time"] += np.arange(150) / 1000  # With ties, the two tests differ slightly.
    groups = pd.qcut(people["truth"], n_groups, labels=False)
    expected = compare_survival(outcomes(people), groups)[1]
    assert log_rank(people, groups) == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_tiny_group_is_not_tested(make_patients):
    people = make_patients(150)
    first_two = people["time"].where(people["event"] == 1).rank(method="first") <= 2
    assert compare_survival(outcomes(people), first_two)[1] < 1e-10
    assert np.isnan(log_rank(people, first_two))


def test_a_difference_between_strata_is_not_credited_to_the_groups(make_patients):
    people = make_patients(400)
    ill = people["truth"] > 0
    group = ill ^ (np.arange(400) % 5 == 0)
    assert log_rank(people, group) < 1e-4
    assert log_rank(people.assign(stratum=ill), group) > 0.05
    assert cox(people.assign(stratum=ill), group.to_frame())["p"].item() > 0.05


def test_cox_table_matches_scikit_survival_and_a_plain_fit(make_patients):
    people = make_patients(150)
    people["time"] = np.ceil(people["time"] / 100)  # many ties
    terms = people[["truth", "age"]]
    table = cox(people, terms)
    np.testing.assert_allclose(table["hazard_ratio"], reference_ratios(people, terms), rtol=1e-6)
    plain = PHReg(people["time"], terms, people["event"], ties="efron").fit()
    np.testing.assert_allclose(table[["low", "high"]], np.exp(plain.conf_int()), rtol=1e-4)
    np.testing.assert_allclose(table["p"], plain.pvalues, rtol=1e-2)


def test_cox_fits_a_rare_strong_factor(make_patients):
    people = make_patients(300)
    rare = (people[["truth"]] > people["truth"].nlargest(5).min()).astype(float)
    people.loc[rare["truth"] == 1, ["time", "event"]] = [[3, 1], [9, 1], [20, 1], [60, 1]]
    ratio = cox(people, rare)["hazard_ratio"].item()
    assert ratio > 20
    assert ratio == pytest.approx(reference_ratios(people, rare)[0], rel=1e-4)


def test_a_stratified_model_with_ties_matches_statsmodels(make_patients):
    people = make_patients(300).round({"time": -2})
    terms, strata = people[["truth", "age"]], np.arange(300) % 3
    plain = PHReg(people["time"], terms, people["event"], ties="efron", strata=strata).fit()
    table = cox(people.assign(stratum=strata), terms)
    np.testing.assert_allclose(table[["low", "high"]], np.exp(plain.conf_int()), rtol=1e-5)


def test_proportional_hazards_check_follows_grambsch_and_therneau(make_patients):
    people = make_patients(100)
    people["time"] += np.arange(100) / 1000  # no ties
    x = people[["truth", "age"]].to_numpy()
    beta = np.log(reference_ratios(people, x))
    residuals, information = [], 0
    for i in people.query("event == 1").sort_values("time").index:
        at_risk = x[people["time"] >= people["time"][i]]
        weights = np.exp(at_risk @ beta)
        residuals.append(x[i] - np.average(at_risk, axis=0, weights=weights))
        information += np.cov(at_risk.T, aweights=weights, ddof=0)
    d, covariance = len(residuals), np.linalg.inv(information)
    g = np.arange(d) - (d - 1) / 2
    statistic = (g @ (d * np.array(residuals) @ covariance)) ** 2
    statistic /= d * np.diag(covariance) * (g @ g)
    found = cox(people, people[["truth", "age"]])["ph_p"]
    np.testing.assert_allclose(found, stats.chi2.sf(statistic, 1), rtol=1e-3)


def test_proportional_hazards_check_finds_crossing_curves():
    group = np.arange(200) % 2
    time = np.random.default_rng(0).weibull(np.where(group, 0.5, 3))
    table = cox(pd.DataFrame({"time": time, "event": True}), pd.DataFrame({"group": group}))
    assert table["ph_p"].item() < 1e-4


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        (lambda p: p[["event"]], "no finite estimate"),
        (lambda p: p[["age"]].assign(months=p["age"] * 12), "follows from the others"),
        (lambda p: p[["age"]] / 1e9, "one unit is a huge step"),
        (lambda p: p[["age"]].where(p["event"] == 0), "too few events"),
    ],
)
def test_cox_says_why_it_has_no_estimate(make_patients, terms, reason):
    people = make_patients(40)
    with pytest.raises(UndefinedMetricError, match=reason):
        cox(people, terms(people))


def test_true_probabilities_lie_on_the_diagonal_and_unobserved_days_are_dropped(make_patients):
    people = make_patients(5000)
    table = calibration(people, people["survival_3y"], 3 * 365.25)
    assert table["patients"].tolist() == [1000] * 5
    np.testing.assert_allclose(table["predicted"], table["observed"], atol=0.04)
    assert calibration(people.assign(event=0), people["survival_3y"], 5000).empty


@pytest.mark.parametrize(
    ("config", "column", "values", "expected"),
    [
        ("breast", "age", [50, 51, np.nan], [0, 1, np.nan]),
        ("breast", "t_stage", ["T1c", "T4b", "TX"], [0, 1, np.nan]),
        ("breast", "n_stage", ["N1mi", "N2a", None], [0, 1, np.nan]),
        ("breast", "m_stage", ["cM0 (i+)", "M1", "MX"], [0, 1, np.nan]),
        ("breast", "radiotherapy", ["NO", "YES", "[Discrepancy]"], [0, 1, np.nan]),
        ("ovarian", "residual_disease", ["No Macroscopic disease", ">20 mm"], [0, 1]),
        ("standard", "age", [50, 65], [5, 6.5]),
        ("standard", "sex", ["male", "female", "female", None], [1, 0, 0, np.nan]),
    ],
)
def test_shipped_analyses_code_their_columns(config, column, values, expected):
    path = Path(survproto.conf.__file__).parent / "analysis" / f"{config}.yaml"
    analysis = Analysis.parse(yaml.safe_load(path.read_text()))
    (factor,) = (f for f in analysis.factors + analysis.treatments if f.column == column)
    np.testing.assert_array_equal(factor.terms(pd.DataFrame({column: values})).squeeze(), expected)


@pytest.mark.parametrize(
    ("column", "settings", "term"),
    [
        ("age", {"per": 10}, "age, per 10 years"),
        ("age", {}, "age, per year"),
        ("age", {"label": "Age > 2", "above": 2}, "Age > 2 years"),
        ("stage", {}, "stage, per stage"),
        ("size", {"per": 5, "unit": "mm"}, "size, per 5 mm"),
    ],
)
def test_factors_state_their_units(column, settings, term):
    assert list(Factor.parse(column, settings).terms(pd.DataFrame({column: [1, 4]}))) == [term]


def test_patterns_match_numbers_as_they_are_written():
    factor = Factor("treated", "Treated", exposed=["1"], reference=["0"])
    terms = factor.terms(pd.DataFrame({"treated": [1.0, 0.0, np.nan]}))
    np.testing.assert_array_equal(terms["Treated"], [1, 0, np.nan])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"factor": {}}, "takes factors and treatments"),
        ({"factors": ["age"]}, "keyed by column"),
        ({"factors": {"age": {"over": 50}}}, "takes only the keys"),
        ({"factors": {"age": {"above": "fifty"}}}, "must be a number"),
        ({"factors": {"m": {"exposed": ["M1"]}}}, "together"),
        ({"treatments": {"drug": {"exposed": [True], "reference": [False]}}}, "in quotes"),
        ({"treatments": {"drug": {}}}, "a treatment needs"),
    ],
)
def test_a_bad_analysis_is_refused(config, message):
    with pytest.raises(UserError, match=message):
        Analysis.parse(config)
