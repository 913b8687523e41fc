"""Comparing external validations: one row for each trained model, and its pooled estimate."""

import numpy as np
import pytest
from statsmodels.duration.hazard_regression import PHReg

from survproto.evaluation.comparison import organise
from survproto.report.comparison import write_comparison
from survproto.runs.reading import find_runs
from survproto.storage import read_csv, write_json

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
ADAPTED = [("model", "adapted", "scaled by 20 reference samples")]


@pytest.fixture
def validate(make_run, tmp_path):
    def validate(folder, dataset, model="RUN/model", digest="aaa", views=None, **more):
        reading = {"path": dataset, "views": views, "time_unit": folder}
        config = {"saved_model": model, "reference": folder, "dataset": reading}
        run = tmp_path / "runs" / folder
        make_run(run, dataset=dataset, protocol="external", folds=1, config=config, **more)
        write_json({"model": digest}, run / ".identity.json")
        return run

    return validate


def methods(root):
    (group,) = organise(find_runs(root)[0])
    return sorted((entry.method, entry.cohort) for entry in group.entries)


def test_validations_of_one_model_are_pooled_however_they_were_read(validate, tmp_path):
    first = validate("a", "one", account=ADAPTED)
    validate("b", "two", model="./RUN/model", views=["mrna"], noise=3, account=ADAPTED)
    # This one scores with the adapted model that the first one saved.
    validate("c", "three", model=str(first / "model"), digest="bbb", n=200)
    summary = write_comparison(tmp_path / "runs", tmp_path / "out")
    assert summary["Method"].tolist() == ["ridge"]
    table = read_csv(tmp_path / "out/tables/external_pooled_c_index.csv").set_index("dataset")
    assert table["patients"].to_dict() == {"one": 120, "three": 200, "two": 120, "Pooled": 440}
    assert table["estimate"]["two"] < table["estimate"]["Pooled"] < table["estimate"]["one"]
    assert summary["Pooled"][0].startswith(f"{table['estimate']['Pooled']:.3f} (")
    assert "Pooled (I² = " in (tmp_path / "out/figures/external_pooled_c_index.svg").read_text()

    rows = read_csv(first / "predictions.csv")
    fit = PHReg(rows["time"], rows[["risk"]] / rows["risk"].std(), rows["event"], ties="efron")
    ratios = read_csv(tmp_path / "out/tables/external_pooled_hazard_ratio.csv")
    np.testing.assert_allclose(ratios[["low", "high"]][:1], np.exp(fit.fit().conf_int()), 1e-5)


def test_one_cohort_scored_with_and_without_adapting_gives_two_rows(validate, tmp_path):
    validate("a", "one")
    validate("b", "one", account=ADAPTED)
    validate("c", "two", account=ADAPTED)
    plain, adapted = "ridge (adapted=no)", "ridge (adapted=yes)"
    assert methods(tmp_path) == [(plain, "one"), (adapted, "one"), (adapted, "two")]


def test_two_models_saved_under_one_path_are_not_pooled(validate, tmp_path):
    validate("a", "one")
    validate("b", "two", digest="bbb")
    assert len({method for method, _ in methods(tmp_path)}) == 2


def test_patients_are_not_pooled_twice(validate, tmp_path):
    validate("a", "one")
    validate("b", "one", edit=lambda table: table[:60])
    validate("c", "two")
    write_comparison(tmp_path / "runs", tmp_path / "out")
    table = read_csv(tmp_path / "out/tables/external_pooled_c_index.csv")
    assert table["patients"].tolist() == [120, 120, 240]
    assert "is not pooled" in (tmp_path / "out/report.html").read_text("utf-8")
