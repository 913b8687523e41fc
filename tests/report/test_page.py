"""The report of one run, read back from its files."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from survproto.errors import UserError
from survproto.evaluation.inference.summary import infer
from survproto.report.page import write_report
from survproto.report.sections.finding import finding
from survproto.report.sections.interpretation import drivers
from survproto.runs.reading import Run
from survproto.storage import read_csv, write_csv

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
ANALYSIS = {
    "factors": {"age": {"label": r"$\x$ age", "above": 60}, "sex": {}, "grade": {}},
    "treatments": {"drug": {"exposed": ["yes"], "reference": ["no"]}},
}


def texts(svg):
    return [node.text for node in ElementTree.parse(svg).findall(".//{*}text")]


@pytest.fixture(scope="module")
def full(make_run, tmp_path_factory):
    run = tmp_path_factory.mktemp("full")
    make_run(run, simulated=True, repeats=2, folds=2, network=True, config={"analysis": ANALYSIS})
    write_report(run)
    return run


def test_every_figure_is_written_embedded_and_labelled(full):
    figures = list((full / "figures").glob("*.svg"))
    assert {figure.stem for figure in figures} == {
        *("discrimination", "calibration", "risk_groups", "cox", "treatment_1"),
        *("views", "features", "roc", "decision_curves", "training"),
    }
    assert (full / "report.html").read_text("utf-8").count('src="data:image') == len(figures)
    assert all("SIMULATED" in texts(figure) for figure in figures)
    assert all(set(read_csv(t)["caution"]) == {"simulated"} for t in (full / "tables").iterdir())


def test_figures_are_a_journals_column_wide_and_also_pdf(full):
    for figure in (full / "figures").glob("*.svg"):
        box = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", figure.with_suffix(".pdf").read_bytes())
        assert round(float(box[1]) / 72 * 25.4) in (85, 174)


def test_the_page_opens_with_one_figure_and_has_no_bare_caption(full):
    page = (full / "report.html").read_text("utf-8")
    assert re.findall(r"figures/(\w+).svg", page.partition("<nav>")[0]) == ["risk_groups"]
    assert all("<img" in f or "<table" in f for f in re.findall("(?s)<figure.*?</figure>", page))
    linked = set(re.findall('download href="(.*?)"', page))
    assert linked == {path.relative_to(full).as_posix() for path in full.glob("*/*")}


def test_the_c_index_is_the_mean_over_folds(full):
    table = read_csv(full / "tables/discrimination.csv").set_index(["metric", "of"])
    estimate, low, high = table.loc[("c_index", "Model"), ["estimate", "low", "high"]]
    assert estimate == pytest.approx(Run.load(full).folds["c_index"].mean())
    assert 0.6 < low < estimate < high


def test_the_curves_the_cox_table_and_the_inference_give_one_result(full):
    expected = infer(Run.load(full).predictions)["risk_groups"]
    row = read_csv(full / "tables/cox.csv").iloc[0]
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-9, abs=0)
    p = read_csv(full / "tables/risk_groups.csv")["log_rank_p"][0]
    assert p == pytest.approx(expected["p"], rel=1e-9, abs=0)
    ratio = "HR {hazard_ratio:.2f} ({low:.2f} to {high:.2f})".format(**expected)
    assert ratio in texts(full / "figures/risk_groups.svg")


def test_each_patient_counts_once(full):
    assert read_csv(full / "tables/risk_groups.csv")["patients"].sum() == 120
    table = read_csv(full / "tables/cox.csv")
    assert table["patients"].tolist() == [120] * 6
    assert table["model"].tolist() == ["Univariable"] * 3 + ["Multivariable"] * 3
    known = read_csv(full / "annotations.csv")["drug"] != "?"
    assert read_csv(full / "tables/treatment.csv")["patients"][:2].sum() == known.sum()


def test_numbers_at_risk_are_drawn(full):
    first = Run.load(full).predictions.query("repeat == 0 and risk_group == 'low'")
    drawn = texts(full / "figures/risk_groups.svg")
    end = drawn.index("Low risk")
    expected = [str((first["time"] >= 365.25 * year).sum()) for year in (0, 2, 4)]
    assert " ".join(expected) in " ".join(drawn[:end])


def test_an_absent_factor_gets_a_sentence(full):
    page = (full / "report.html").read_text("utf-8")
    assert "“grade” is left out: the cohort has no column grade." in page


def test_attributions_are_compared_as_shares_of_each_fold(full):
    table = read_csv(full / "tables/features.csv")
    np.testing.assert_allclose(table["share"], [0.4, 0.3, 0.2, 0.1])
    np.testing.assert_allclose(table["share_sd"], 0, atol=1e-12)


def test_stability_counts_the_folds_that_agree_and_covariates_are_ranked_apart(make_run, tmp_path):
    rows = [(0, "mrna", f"g{i}", 30 - i) for i in range(30)]
    rows += [(1, "mrna", f"g{i + 5}", 30 - i) for i in range(30)]
    rows += [(fold, "clinical", "age", 100) for fold in (0, 1)]
    table = pd.DataFrame(rows, columns=["fold", "view", "feature", "importance"])
    table["view_importance"] = table["view"].map({"mrna": 1, "clinical": 3})
    write_csv(table.assign(direction=1.0), make_run(tmp_path, n=30) / "attributions.csv")
    assert "share 15.0 of their top 20 features" in write_report(tmp_path).read_text("utf-8")
    features = read_csv(tmp_path / "tables/features.csv").set_index("feature")
    assert features["folds_in_top"][["g0", "g5", "g30"]].tolist() == [1, 2, 0]
    assert read_csv(tmp_path / "tables/covariates.csv")["feature"].tolist() == ["age"]
    assert read_csv(tmp_path / "tables/views.csv")["share"].tolist() == [0.75, 0.25]
    # The figures of views, features and covariates divide up the same whole.
    assert read_csv(tmp_path / "tables/covariates.csv")["share"].item() == pytest.approx(0.75)
    assert features["share"].sum() == pytest.approx(0.25)


def test_genes_are_shown_by_their_symbols(make_run, tmp_path):
    run = Run.load(make_run(tmp_path, n=9, network=True))
    table = run.table("attributions").replace("基因", "ENSG00000141510.18")
    write_csv(table, tmp_path / "attributions.csv")
    *_, plot, listing = drivers(run)
    assert plot.figure.axes[0].get_yticklabels()[-1].get_text() == "TP53 (mrna)"
    assert listing.data[["feature", "shown_as"]].iloc[-1].tolist() == ["ENSG00000141510.18", "TP53"]


def test_awkward_names_stay_text(full):
    assert "<script>" not in (full / "report.html").read_text("utf-8")
    assert "mrna,'=1+1,'=1+1," in (full / "tables/features.csv").read_text("utf-8")
    drawn = texts(full / "figures/features.svg")
    assert {"=1+1 (mrna)", "<script> (mrna)", r"$\x$ (mrna)", "基因 (mrna)"} <= set(drawn)
    assert r"$\x$ age" in texts(full / "figures/cox.svg")


@pytest.mark.parametrize(
    ("settings", "phrases"),
    [
        ({}, ["120 held-out patients", "beats chance", "beats a model of the clinical data"]),
        ({"noise": 1e3}, ["does not clearly beat chance"]),
        (
            {"edit": lambda t: t.assign(risk=-t["risk"])},
            ["worse than chance", "worse than a model"],
        ),
        ({"edit": lambda t: t.drop(columns="clinical_risk")}, ["no clinical-only model"]),
        (
            {"edit": lambda t: t.assign(stratum=t["time"] // 500, risk=-(t["time"] // 500))},
            ["C-index within cohorts 0.500", "only equals chance"],
        ),
        ({"protocol": "paper"}, ["optimistic run cannot show"]),
        ({"simulated": True}, ["simulated patients"]),
    ],
)
def test_the_first_sentence(make_run, tmp_path, settings, phrases):
    run = Run.load(make_run(tmp_path, **settings))
    sentence = finding(run, infer(run.predictions))
    assert [phrase for phrase in phrases if phrase not in sentence] == []


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"edit": lambda t: t.assign(event=0)}, "The model cannot be judged"),
        ({"edit": lambda t: t.assign(risk_group="low")}, "All patients fall in one risk group"),
        ({"edit": lambda t: t.assign(event=(t["risk_group"] == "high") * 1)}, "no finite estimate"),
        ({"n": 3}, "“High vs low risk” is left out"),
    ],
)
def test_what_cannot_be_estimated_gets_a_sentence(make_run, tmp_path, settings, phrase):
    make_run(tmp_path, **({"n": 30} | settings))
    assert phrase in write_report(tmp_path, ANALYSIS).read_text("utf-8")


def test_an_external_validation_leaves_out_patients_that_are_not_validated(make_run, tmp_path):
    def edit(table):
        table = table.assign(
            validated=table.index >= 20, event=table["event"].where(table.index > 5)
        )
        return table.drop(columns=["clinical_risk", "survival_1y", "survival_3y", "survival_5y"])

    page = write_report(make_run(tmp_path, protocol="external", folds=1, edit=edit))
    assert "On 100 new patients" in page.read_text("utf-8")
    assert read_csv(tmp_path / "tables/flow.csv")["patients"].tolist() == [120, 6, 14, 100]
    assert "fold" not in re.sub(r"<[^>]*>", "", page.read_text("utf-8")).lower()
    assert read_csv(tmp_path / "tables/risk_groups.csv")["patients"].sum() == 100


def test_rebuilding_removes_its_own_stale_files_only(make_run, tmp_path):
    write_report(make_run(tmp_path, n=40), ANALYSIS)
    (tmp_path / "figures/mine.svg").touch()
    assert (tmp_path / "figures/treatment_1.svg").exists()
    write_report(tmp_path)
    assert not list(tmp_path.glob("figures/treatment_1.*"))
    assert (tmp_path / "figures/mine.svg").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("metrics.json", None, "not a finished run"),
        ("metrics.json", '{"format": 2}', "not in format 1"),
        ("config.yaml", "a: [", "not YAML"),
        ("predictions.csv", "", "damaged"),
        ("predictions.csv", "patient,risk\np,1\n", "needs the columns"),
        ("predictions.csv", "patient,repeat,fold,risk,time,event\np,0,0,1,5,1\n", "damaged"),
    ],
)
def test_a_damaged_run_is_refused(make_run, tmp_path, name, content, message):
    (make_run(tmp_path) / name).unlink()
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        write_report(tmp_path)


def test_reading_runs_imports_no_training_library():
    code = (
        "import sys, survproto.report.page, survproto.report.comparison\n"
        "print(*{'torch', 'lightning', 'hydra', 'omegaconf', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
