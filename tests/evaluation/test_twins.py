"""The same tumour under two ids, and patients who share a hospital."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, config, with_outcome

from survproto import SurvivalModel
from survproto.data.cohort import Outcome, View
from survproto.data.recognition import FollowUp
from survproto.data.sites import sites
from survproto.data.twins import find_twins
from survproto.errors import UserError
from survproto.evaluation.external import score_new_patients
from survproto.workflows import Experiment

WIDE = {"mrna": 400, "mirna": 100}


def renamed(patients, noise=0.0):
    rng, views = np.random.default_rng(0), {}
    for name, view in patients.views.items():
        values = view.values[view.rows] * np.exp(noise * rng.normal(size=(len(patients), 1)) / 10)
        values += noise * values.std(0) * rng.normal(size=values.shape) * (name == "mrna")
        views[name] = View(view.features, values.astype("float32"), np.arange(len(patients)))
    ids = pd.Index([f"other-{i}" for i in range(len(patients))])
    return replace(patients, patients=ids, views=views)


def evaluate(patients, *overrides):
    return Experiment(config("ridge", "model.calibration_folds=0", *overrides), patients).evaluate()


@pytest.mark.parametrize(("n_twins", "noise"), [(30, 0), (150, 0.5)])
def test_twins_stay_in_one_fold_and_count_once(n_twins, noise):
    rows = np.r_[:150, :n_twins]
    results = evaluate(renamed(cohort(150, signal=0, n_features=WIDE)[rows], noise))
    table = results.predictions.assign(tumour=lambda t: rows[t.patient.str[6:].astype(int)])
    assert table.groupby("tumour").fold.nunique().max() == 1
    assert (len(table), table.validated.sum()) == (150 + n_twins, 150)
    assert results.metrics.loc["c_index", "mean"] < 0.58


def test_a_fit_in_python_counts_twins_once():
    twice = renamed(cohort(150, n_features=WIDE)[np.r_[:150, :20]], 0)
    risks = [SurvivalModel("ridge").fit(c).predict(twice) for c in (twice, twice[np.arange(150)])]
    np.testing.assert_allclose(*risks)


def test_fixed_folds_stay_and_train_on_no_twin_of_a_test_patient():
    twice = renamed(cohort(60, n_features=WIDE)[np.r_[:60, :20]], 0.1)
    twice = with_outcome(
        twice, twice.outcome.time + 30 * (np.arange(80) >= 60), twice.outcome.event
    )
    folds = pd.DataFrame({"repeat_0": np.arange(80) // 40})
    results = evaluate(replace(twice, folds=folds))
    assert results.predictions.fold.tolist() == folds.repeat_0.tolist()
    assert [fold["n_train"] for fold in results.summary["folds"]] == [20, 20]


@pytest.mark.parametrize("width", [3, 10, 60])
@pytest.mark.parametrize("seed", range(3))
def test_strangers_are_no_twins(seed, width):
    strangers = cohort(300, n_features={"mrna": width, "mirna": width}, seed=seed, missing=0.2)
    calls = strangers.views["mirna"]
    mutations = replace(calls, values=(calls.values > 900).astype("float32"))
    strangers = replace(strangers, views={**strangers.views, "mutation": mutations})
    assert find_twins([strangers]).tolist() == list(range(300))


def test_twins_are_found_in_a_cohort_too_large_to_compare_everyone():
    large = renamed(cohort(6000, views=["mrna"])[np.r_[:6000, :100]], 0.2)
    assert (find_twins([large])[6000:] == np.arange(100)).mean() > 0.95


@pytest.mark.parametrize("platform", ["same", "other"])
def test_an_auxiliary_cohort_loses_the_targets_patients(platform):
    target = cohort(150, signal=0, n_features=WIDE)
    other = renamed(target if platform == "same" else cohort(150, n_features=WIDE, seed=5), 0.3)
    shift = 45 * (platform == "same")  # Then only the profiles can tell, else only the outcomes.
    other = with_outcome(other, target.outcome.time + shift, target.outcome.event)
    strangers = cohort(50, n_features=WIDE, seed=1)
    experiment = Experiment(config("ridge"), replace(target, auxiliary=(other, strangers)))
    assert [len(kept) for kept in experiment.cohort.auxiliary] == [50]


def test_a_saved_model_knows_its_training_cohort_under_other_ids(tmp_path):
    train = cohort(120)
    SurvivalModel("ridge").fit(train).save(tmp_path / "model")
    model = SurvivalModel.load(tmp_path / "model")

    def validation(patients):
        return score_new_patients(model.estimator_, model.provenance_, patients, {})[1]

    assert validation(renamed(train, 0.2)) is None
    assert validation(renamed(cohort(120, seed=1))).predictions.validated.all()
    new = cohort(120, seed=1)
    time, event = (
        np.r_[a[:70], b[70:]]
        for a, b in zip(*(vars(c.outcome).values() for c in (train, new)), strict=True)
    )
    validated = validation(with_outcome(new, time, event)).predictions.validated
    assert not validated[:70].any()
    assert validated[70:].mean() > 0.9


@pytest.mark.parametrize("step", [1, 7, 30.4375, 365.25])
def test_rounded_times_of_other_patients_are_not_recognised(step):
    rng = np.random.default_rng(0)
    for n_known, n_new in rng.choice([20, 100, 1000], (60, 2)):
        time = rng.exponential(900, n_known + n_new).clip(max=1826)
        outcome = Outcome(
            (time / step).round() * step, (rng.random(len(time)) < 0.6) & (time < 1826)
        )
        known = FollowUp.of(outcome[np.arange(n_known)])
        assert not known.recognises(outcome[np.arange(n_known, len(time))]).any()


@pytest.mark.parametrize(
    "months",
    [
        lambda d: d / 30,
        lambda d: (d / 30.5).round(2),
        lambda d: (d / 30).round(1),
        lambda d: d // 30,
    ],
)
def test_a_cohort_is_recognised_in_another_unit_either_way(months):
    in_days = cohort(200).outcome
    in_months = replace(in_days, time=months(in_days.time) * 30.4375)
    assert FollowUp.of(in_days).recognises(in_months[np.arange(170)]).all()
    assert FollowUp.of(in_months).recognises(in_days[np.arange(170)]).all()
    assert not FollowUp.of(in_months).recognises(cohort(200, seed=1).outcome).any()


@pytest.mark.parametrize("column", ["site", "Hospital"])
def test_groups_stay_in_one_fold(column):
    hospital = np.random.default_rng(0).choice(["01", "A2", "B3", "C4", "D5", "E6"], 80)
    patients = replace(cohort(), folds=pd.DataFrame({"repeat_0": np.arange(80) % 2}))
    if column == "site":
        ids = pd.Index([f"tcga.{site}.{i:04}" for i, site in enumerate(hospital)])
        patients = replace(patients, patients=ids)
    else:
        patients = replace(patients, annotations=patients.annotations.assign(hospital=hospital))
    table = evaluate(patients, f"cv.groups={column}", "cv.folds=3").predictions
    assert table.set_index("patient").site[patients.patients].tolist() == hospital.tolist()
    assert table.groupby("site").fold.nunique().max() == 1
    assert table.fold.nunique() == 3
    with pytest.raises(UserError, match="only 6 groups"):
        evaluate(patients, f"cv.groups={column}", "cv.folds=7")


def test_without_barcodes_or_a_column_there_are_no_sites():
    assert sites(cohort()) is None
    with pytest.raises(UserError, match=r"no column 'site'\. It has age"):
        evaluate(cohort(), "cv.groups=site")
