"""What a page says of the study: its patients, its methods, and the sections that apply."""

import re

import numpy as np
import pandas as pd
import pytest

from survproto.evaluation.inference.summary import infer
from survproto.report.comparison import write_comparison
from survproto.report.page import write_report
from survproto.report.sections.study.methods import methods
from survproto.report.sections.study.patients import exclusions, patient_section
from survproto.runs.reading import Run, once_each

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def methods_of(path):
    run = Run.load(path)
    *paragraphs, references = methods(run, once_each(run.predictions), "survival")
    text = " ".join(paragraphs)
    assert set(re.findall(r"\((\w+ \d{4})\)", text)) == set(references.data["Cited as"])
    return text


def test_the_flow_counts_each_patient_once(make_run, tmp_path):
    account = [
        ("cohort", "patients", "130"),
        ("cohort", "dropped: an outcome but no view", "7: A, B and 5 more"),
        ("lung: cohort", "dropped: an outcome but no view", "2: C, D"),
        ("mrna", "dropped: normal tissue", "9: E, F and 7 more"),
    ]

    def edit(table):
        return table.assign(validated=table.index >= 20, time=table["time"].where(table.index > 4))

    run = Run.load(make_run(tmp_path, account=account, edit=edit))
    assert exclusions(run, len(run.predictions)).tolist() == [9, 10, 5, 15]


def test_characteristics_are_summarised_and_free_text_is_not_shown(make_run, tmp_path):
    run = Run.load(make_run(tmp_path, n=8, folds=1))
    patients = once_each(run.predictions).assign(risk_group=["low"] * 4 + ["high"] * 4)
    columns = {
        "age": [10, 20, 30, 40, 50, 60, 70, 80],
        "stage": [1, 1, 2, np.nan, 2, 2, 2, 2],
        "ward": patients.index,
    }
    *_, block = patient_section(run, patients, pd.DataFrame(columns, patients.index), [])
    assert block.data[3:].to_numpy().tolist() == [
        [
            "Age, years",
            "Median (IQR)",
            "45 (27.5 to 62.5)",
            "25 (17.5 to 32.5)",
            "65 (57.5 to 72.5)",
        ],
        ["Stage", "1", "2 (25%)", "2 (50%)", "0 (0%)"],
        ["Stage", "2", "5 (62%)", "1 (25%)", "4 (100%)"],
        ["Stage", "Missing", "1 (12%)", "1 (25%)", "0 (0%)"],
        ["Ward", "Distinct values", "8", "4", "4"],
    ]


def test_the_methods_follow_the_settings(make_run, tmp_path):
    preprocessing = {"scale": "rank", "max_features": 77, "normalise": True}
    model = {"_target_": "x.ElasticNetCox", "l1_ratio": 0.25, "preprocessing": preprocessing}
    config = {"model": model, "prior": "tcga", "cv": {"groups": "site"}}
    account = [("prior", "cancers", "tcga, with 15 cancers. Left out: lung")]
    text = methods_of(make_run(tmp_path / "a", config=config, account=account, repeats=2))
    stated = ["elastic-net", "l1 ratio 0.25", "up to 77", "normalised", "TCGA", "2018), with 15"]
    stated += ["“site”", "repeated 2 times"]
    assert [phrase for phrase in [*stated, "3-fold"] if phrase not in text] == []
    plain = methods_of(make_run(tmp_path / "b"))
    assert [phrase for phrase in stated if phrase in plain] == []
    assert "training patients alone" not in methods_of(make_run(tmp_path / "c", protocol="paper"))


def test_the_methods_of_a_validation_say_how_the_model_was_adapted(make_run, tmp_path):
    account = [("model", "adapted", "scaled by 20 reference samples of toy")]
    text = methods_of(make_run(tmp_path, protocol="external", folds=1, account=account))
    assert "scaled by 20 reference samples" in text
    assert "split at the median risk of the reference samples" in text


def test_a_prior_alone_gets_only_the_sections_that_apply(make_run, tmp_path):
    def edit(table):
        lacking = ["clinical_risk", "survival_1y", "survival_3y", "survival_5y"]
        return table.drop(columns=lacking).assign(risk_group="")

    config = {"saved_model": "tcga"}
    run = make_run(tmp_path / "runs/a", protocol="external", folds=1, edit=edit, config=config)
    assert list(infer(Run.load(run).predictions)) == ["c_index"]
    analysis = {"factors": {"age": {}}, "treatments": {"drug": {"above": 0}}}
    page = write_report(run, analysis).read_text("utf-8")
    headings = ["Patients", "Discrimination", "Cox models", "Methods", "Recorded metrics"]
    assert re.findall("<h2.*>(.*)</h2>", page) == headings
    assert not re.search("risk group|could not be estimated|left out:", page, re.IGNORECASE)
    assert page.index("figures/roc.svg") < page.index("<nav>")
    write_comparison(tmp_path / "runs", tmp_path / "out")
    assert "risk group" not in (tmp_path / "out/report.html").read_text("utf-8")
