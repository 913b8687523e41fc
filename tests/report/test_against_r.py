"""The report's statistics against the numbers that reference/make_reference.R got from R."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sksurv.metrics import cumulative_dynamic_auc
from sksurv.util import Surv

from survproto.evaluation.inference import calibration, curves, decisions, ranking
from survproto.evaluation.inference.estimates import Estimate
from survproto.evaluation.inference.factors import Factor
from survproto.evaluation.inference.meta_analysis import pool
from survproto.report.sections.nomogram import nomogram

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FOLDER = Path(__file__).with_name("reference")
R = json.loads((FOLDER / "expected.json").read_text())
DAY = 3 * 365.25


@pytest.fixture
def folds():
    table = pd.read_csv(FOLDER / "patients.csv").astype({"event": bool})
    predicted = np.exp(-np.exp(table["risk"]) * DAY / 1700)
    return table.assign(patient=table.index.astype(str), repeat=0, predicted=predicted)


@pytest.fixture
def cohort(folds):
    return folds.assign(fold=0)


@pytest.mark.parametrize(
    ("name", "scorer", "day"),
    [("auc", ranking.time_dependent_auc, DAY), ("uno_c", ranking.uno_c, 2010)],
)
def test_censoring_weighted_ranking_and_its_standard_error(cohort, name, scorer, day):
    found = scorer(cohort, day=day)
    assert found.value == pytest.approx(R[name][0], abs=1e-8)
    assert np.linalg.norm(found.influence) == pytest.approx(R[name][1], rel=0.005)


def test_the_roc_curve_has_that_area(cohort):
    area = np.trapezoid(ranking.roc_curve(cohort, DAY), ranking.FALSE_POSITIVE_RATES)
    assert area == pytest.approx(R["auc"][0], abs=1e-3)


def test_folds_are_scored_on_their_own_scales(folds):
    folds["time"] += np.arange(len(folds)) / 1000  # scikit-survival treats ties otherwise.
    folds["risk"] = folds["risk"] * 10.0 ** folds["fold"] + 100 * folds["fold"]
    outcomes = Surv.from_dataframe("event", "time", folds)
    expected = np.mean(
        [
            cumulative_dynamic_auc(outcomes, outcomes[rows], folds["risk"][rows], DAY)[0]
            for rows in folds.groupby("fold").indices.values()
        ]
    )
    assert ranking.time_dependent_auc(folds, day=DAY).value == pytest.approx(expected)
    area = np.trapezoid(ranking.roc_curve(folds, DAY), ranking.FALSE_POSITIVE_RATES)
    assert area == pytest.approx(expected, abs=2e-3)


def test_the_median_and_its_interval(cohort):
    assert_allclose(curves.median_survival(cohort), R["median"])
    assert np.isnan(curves.median_survival(cohort.assign(event=cohort["time"] < 100))).all()


def test_calibration_slope_and_observed_over_expected(cohort):
    given = cohort, cohort["predicted"], DAY
    assert_allclose(calibration.calibration_slope(*given), R["slope"], rtol=1e-6)
    assert_allclose(calibration.observed_over_expected(*given), R["observed_over_expected"], 1e-6)


def test_cross_validation_widens_the_intervals_of_groups_that_the_model_made(folds, cohort):
    high = folds["risk"] > 0
    assert curves.group_inflation(folds, high).between(1.3, 2).all()
    assert curves.group_inflation(folds, folds["sex"]).between(1, 1.3).all()
    assert curves.group_inflation(cohort, high).tolist() == [1, 1]
    plain, wide = (calibration.calibration(t, t["predicted"], DAY) for t in (cohort, folds))
    assert (wide["low"] < plain["low"]).all()


def test_net_benefit(cohort):
    found = decisions.net_benefit(cohort, 1 - cohort["predicted"].to_numpy(), DAY)
    assert_allclose(found[[9, 29, 49, 69]], R["net_benefit"], rtol=1e-6)


def test_the_clinical_probabilities_come_from_the_other_folds(folds):
    folds["clinical_risk"] = folds["age"] * 10.0 ** folds["fold"]
    found = decisions.held_out_risks(folds, "clinical_risk", np.array([DAY]))
    assert_allclose(found[folds["fold"] == 0][:4, 0], R["held_out_risks"], rtol=1e-6)


def test_in_one_test_set_a_patients_outcome_does_not_move_their_own_probability(cohort):
    before = decisions.held_out_risks(cohort, "age", np.array([DAY]))
    cohort.loc[7, ["time", "event"]] = 1, True
    after = decisions.held_out_risks(cohort, "age", np.array([DAY]))
    assert after[7] == pytest.approx(before[7], abs=1e-12)
    assert not np.allclose(after, before)


def test_reading_the_nomogram_gives_the_cox_models_probabilities(folds):
    factors = [Factor.parse("age", {"per": 10}), Factor("sex", "sex")]
    run = SimpleNamespace(protocol="heldout")
    *_, ticks, model = nomogram(run, folds, folds[["age", "sex"]], factors, "survival")
    stated = model.data["value"].to_numpy()
    assert_allclose(stated[:3] / [1, 10, 1], R["coefficients"], rtol=1e-6)
    hazards = stated[4:] * np.exp(stated[:3] @ [1, 7, 1] - stated[3])
    assert_allclose(np.exp(-hazards), R["new_patient"], rtol=1e-5)

    points = ticks.data.set_index(["ruler", "value"])["points"].sort_index()
    # The rulers of rms span six units of the score and sixty years, so compare points per unit.
    steps = [("Omics score", "1", "0"), ("age (years)", "70", "60"), ("sex", "male", "female")]
    spans = np.array([points[r, a] - points[r, b] for r, a, b in steps]) * [6, 6, 1]
    assert_allclose(100 * spans / spans[0], R["points"], rtol=1e-5)
    total = sum(points[ruler, value] for ruler, value, _ in steps)
    for years, expected in zip((1, 3, 5), R["new_patient"], strict=True):
        ruler = points[f"{years}-year survival"].sort_values()
        read = np.interp(total, ruler, np.log(-np.log(ruler.index.astype(float))))
        assert np.exp(-np.exp(read)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("name", "scale"), [("heterogeneous", 1), ("homogeneous", 9)])
def test_the_random_effects_mean(name, scale):
    studies = zip([0.1, 0.45, 0.3, 0.9, -0.05], [0.02, 0.03, 0.01, 0.05, 0.04], strict=True)
    mean, common, _, *heterogeneity = pool([Estimate(y, scale * v, np.inf) for y, v in studies])
    found = [*common.interval(), *mean.interval(), mean.p, *heterogeneity]
    assert_allclose(found, R[name], atol=1e-7)
