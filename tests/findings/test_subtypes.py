from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, config, frames, write_folder
from sklearn.metrics import adjusted_rand_score
from sksurv.compare import compare_survival
from sksurv.util import Surv

from survproto import SurvivalModel, prediction, workflows
from survproto.config import compose
from survproto.errors import UserError
from survproto.evaluation.inference.subtypes import compare_subtypes
from survproto.findings.subtypes import adjusted_rand_index, renumbered
from survproto.storage import read_csv, read_json

QUICK = ["cv.folds=3", "wandb.mode=disabled", "model.calibration_folds=0", "trainer.max_epochs=3"]


def separated(n=120, seed=0, **settings):
    """A cohort in which each subtype has a block of raised genes."""
    patients = cohort(n, seed=seed, **settings)
    view = patients.views["mrna"]
    raised = patients.annotations.subtype.to_numpy()[view.present, None] == np.arange(60) // 20
    values = view.values.copy()
    values[view.rows[view.present]] += 4 * raised
    return replace(patients, views={**patients.views, "mrna": replace(view, values=values)})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subtypes")
    workflows.train(config("pclsurv", *QUICK), folder, separated())
    return folder


def test_distinct_subtypes_are_counted_found_and_ordered_by_risk(run):
    table, patients = read_csv(run / "subtypes.csv"), separated()
    assert list(table) == ["patient", "subtype"]
    assert read_json(run / "metrics.json")["subtypes"]["k"] == 3
    assert adjusted_rand_score(patients.annotations.subtype, table.subtype) > 0.9
    model = SurvivalModel.load(run / "model")
    assert model.predict_subtype(patients).tolist() == table.subtype.tolist()
    assert model.predict(patients).groupby(table.subtype.to_numpy()).mean().is_monotonic_increasing
    held_out = read_csv(run / "predictions.csv").set_index("patient").subtype[table.patient]
    assert (held_out.to_numpy() == table.subtype).mean() > 0.9
    assert not list(run.glob(".f*"))


def test_markers_are_the_subtypes_mean_z_scores(run):
    labels, patients = read_csv(run / "subtypes.csv").subtype.to_numpy(), separated()
    values = frames(patients)[0]["mrna"]
    expected = ((values - values.mean()) / values.std(ddof=0))[labels == 2].mean()
    markers = read_csv(run / "markers.csv").query("view == 'mrna' and subtype == 2")
    np.testing.assert_allclose(markers["mean"], expected[markers.feature], atol=1e-3)
    pages = [run / "report.html", *run.glob("figures/subtype*.svg"), *run.glob("tables/subtype*")]
    assert len(pages) == 7
    assert not any("SIM0-" in path.read_text("utf-8") for path in pages)


def test_predict_gives_new_patients_a_subtype_and_an_explanation(run, tmp_path):
    new = separated(40, seed=1)
    settings = [f"saved_model={run / 'model'}", f"dataset.path={write_folder(new, tmp_path / 'a')}"]
    prediction.predict(compose(settings, command="predict"), tmp_path / "scored")
    table = read_csv(tmp_path / "scored/predictions.csv")
    assert adjusted_rand_score(new.annotations.subtype, table.subtype) > 0.9
    alone = SurvivalModel.load(run / "model").predict_subtype(new[np.array([7])])
    assert alone.item() == table.subtype[7]
    assert (tmp_path / "scored/figures/subtype_survival.svg").exists()
    assert read_csv(tmp_path / "scored/explanations.csv").patient.nunique() == 40


@pytest.mark.parametrize("name", ["pclsurv_one_view", "survproto"])
def test_the_api_finds_subtypes_without_folds(name):
    patients = separated(views=["mrna"])
    labels = SurvivalModel(name, QUICK).fit(patients).predict_subtype(patients)
    assert adjusted_rand_score(patients.annotations.subtype, labels) > 0.9
    two = SurvivalModel(name, [*QUICK, "subtypes.k=2", "subtypes.code_share=1"]).fit(patients)
    assert set(two.predict_subtype(patients)) == {1, 2}


def test_no_centre_is_made_of_a_few_patients():
    patients = separated(60)
    patients.views["mrna"].values[0] = 50
    model = SurvivalModel("survproto", [*QUICK, "subtypes.k=6"]).fit(patients)
    assert model.set_params(accept_shift=True).predict_subtype(patients).value_counts().min() >= 5


def test_refusals_name_the_way_out():
    with pytest.raises(UserError, match="pclsurv_one_view"):
        SurvivalModel("pclsurv").fit(cohort(views=["mrna"]))
    with pytest.raises(UserError, match="no subtypes"):
        SurvivalModel("ridge", QUICK).fit(cohort()).predict_subtype(cohort())
    with pytest.raises(UserError, match=r"subtypes\.k"):
        SurvivalModel("pclsurv", ["subtypes.k=1"]).fit(cohort())


@pytest.mark.parametrize("seed", range(5))
def test_the_adjusted_rand_index_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    first = rng.integers(1, 5, 50)
    second = np.where(rng.random(50) < 0.5, first, rng.integers(1, 7, 50))
    assert adjusted_rand_index(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_clusters_are_matched_on_training_patients_alone():
    labels, like = np.array([2, 2, 1, 1, 1, 1, 1]), np.array([1, 1, 2, 2, 1, 1, 1])
    assert renumbered(labels, like, np.arange(7) < 4).tolist() == [1, 1, 2, 2, 2, 2, 2]


def test_the_log_rank_test_matches_scikit_survival_and_is_widened_across_folds():
    rng = np.random.default_rng(0)
    subtype = rng.integers(1, 4, 200)
    time, event = rng.exponential(1 / subtype**0.5), rng.random(200) < 0.8
    patients = pd.DataFrame({"time": time, "event": event, "subtype": subtype, "fold": 0})
    statistic, p = compare_survival(Surv.from_arrays(event, time), subtype)
    assert compare_subtypes(patients) == pytest.approx(p)
    # If the score is the subtype, the variance nearly doubles. On two degrees of freedom,
    # the p-value is exp(−statistic / 2).
    widened = compare_subtypes(patients.assign(fold=np.arange(200) % 2, omics_score=subtype))
    assert widened == pytest.approx(np.exp(-statistic / 4), rel=0.05)
