"""What a page claims: credit for the omics, treatments, endpoints, and no patient's name."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

from survproto.evaluation.inference.summary import infer
from survproto.report.endpoint import endpoint
from survproto.report.page import write_report
from survproto.report.sections.finding import finding
from survproto.runs.reading import Run
from survproto.storage import read_csv

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
COVARIATES = [("covariates", "age", "numeric, 0 gaps")]
ANALYSIS = {
    "factors": {"age": {}},
    "treatments": {"drug": {"exposed": ["yes"], "reference": ["no"]}},
}


def useful_omics(table):
    return table.assign(omics_score=table["truth"])


def useless_omics(table):
    noise = np.random.default_rng(0).normal(size=len(table))
    clinical = table["truth"]
    return table.assign(risk=clinical + noise / 20, clinical_risk=clinical, omics_score=noise)


@pytest.mark.parametrize(
    ("settings", "opening"),
    [
        ({"edit": useful_omics}, "the omics improve on the same model"),
        ({"edit": useless_omics}, "the omics do not clearly improve on the same model"),
        ({}, "the model beats a model of the clinical data alone"),
        ({"edit": lambda t: t.drop(columns="clinical_risk")}, "the model scores C-index"),
    ],
)
def test_with_covariates_beating_chance_is_never_claimed(make_run, tmp_path, settings, opening):
    run = Run.load(make_run(tmp_path, account=COVARIATES, **settings))
    sentences = finding(run, infer(run.predictions))
    assert sentences.startswith(f"On 120 held-out patients, {opening}")
    assert "chance" not in sentences


def test_a_clinical_model_says_nothing_of_omics(make_run, tmp_path):
    model = {"model": {"_target_": "survproto.models.ridge.ClinicalCox"}}
    run = Run.load(make_run(tmp_path, account=COVARIATES, config=model))
    assert "omics" not in finding(run, infer(run.predictions))


@pytest.fixture(scope="module")
def validation(make_run, tmp_path_factory):
    account = [
        *COVARIATES,
        ("outcomes", "endpoint", "PFI"),
        ("cohort", "dropped: not in the outcomes", "2: P00501, P00502"),
        ("kidney", "outcomes: unusable: negative time", "1: P00503"),
        ("clinical", "dropped: column ward", "has rows that disagree on ward for P00504."),
        ("clinical", "ward: categories new to the model, imputed", "3 patients: P00505"),
        ("mrna", "columns that are not measurements", "P00506"),
    ]
    run = make_run(
        tmp_path_factory.mktemp("validation"),
        n=200,
        folds=1,
        protocol="external",
        account=account,
        edit=lambda table: useful_omics(table).assign(site=table["sex"]),
    )
    write_report(run, ANALYSIS)
    patients = read_csv(run / "predictions.csv").merge(read_csv(run / "annotations.csv"))
    return run, patients


def test_the_page_gives_the_adjusted_omics_score_and_the_c_index_within_sites(validation):
    run, patients = validation
    terms = patients[["omics_score", "age"]]
    fit = PHReg(patients["time"], terms / terms.std(), patients["event"], ties="efron").fit()
    rows = read_csv(run / "tables/cox.csv").query("term == 'Omics score, per SD'")
    # The clinical model of this run is age, so both adjustments give the same ratio.
    np.testing.assert_allclose(rows[["low", "high"]], [np.exp(fit.conf_int()[0])] * 2, rtol=1e-5)
    page = (run / "report.html").read_text("utf-8")
    assert f"per standard deviation is {np.exp(fit.params[0]):.2f}" in page
    assert "Among patients of the same hospital" in page
    assert "c_index_within_sites" in set(read_csv(run / "tables/discrimination.csv")["metric"])


def test_a_treatment_gets_a_test_of_interaction(validation):
    run, patients = validation
    known = patients[patients["drug"] != "?"]
    treated, high = known["drug"] == "YES", known["risk_group"] == "high"
    terms = np.c_[treated, treated & high].astype(float)
    fit = PHReg(known["time"], terms, known["event"], strata=high.to_numpy(), ties="efron").fit()
    row = read_csv(run / "tables/treatment.csv").iloc[-1]
    assert row["group"].startswith("Interaction")
    expected = np.exp(fit.params[1]), fit.pvalues[1]
    assert (row["hazard_ratio"], row["p"]) == pytest.approx(expected, rel=1e-4)


def test_a_treatment_has_no_hazard_ratio_on_one_death(make_run, tmp_path):
    def edit(table):
        arm = (table["risk_group"] == "low") & (table["drug"] == "NO")
        return table.assign(event=table["event"].mask(arm, (arm.cumsum() == 1) * 1))

    page = write_report(make_run(tmp_path, edit=edit), ANALYSIS).read_text("utf-8")
    assert read_csv(tmp_path / "tables/treatment.csv")["group"].tolist() == ["High risk"]
    assert "one arm has only 1 event" in page
    assert (tmp_path / "figures/treatment_1.svg").read_text("utf-8").count(">Log-rank") == 1


def test_shared_files_count_patients_and_name_none(validation):
    run, _ = validation
    shared = [run / "report.html", *(run / "figures").glob("*.svg"), *(run / "tables").iterdir()]
    texts = [path.read_text("utf-8") for path in shared]
    assert not pd.Series(texts).str.contains(r"\bP00\d{3}\b").any()
    assert read_csv(run / "tables/account.csv")["value"][[2, 3, 5]].tolist() == ["2", "1", "3"]


def test_figures_are_labelled_with_the_endpoint(validation):
    for name in ("risk_groups", "calibration", "treatment_1"):
        figure = (validation[0] / f"figures/{name}.svg").read_text("utf-8").lower()
        assert "progression-free interval" in figure
        assert "survival" not in figure


@pytest.mark.parametrize(
    ("fact", "columns", "expected"),
    [
        (None, (None, None), "survival"),
        (None, ("DSS.time", "DSS"), "disease-specific survival"),
        (None, (["days_to_death", "last_contact"], "vital_status"), "survival"),
        (None, ("days_to_transplant", "transplanted"), "event-free survival"),
        (("columns", "time in time; status in event"), (None, None), "survival"),
        (
            ("columns", "time in PFS_MONTHS; status in PFS"),
            (None, None),
            "progression-free survival",
        ),
        (("endpoint", "overall survival"), (None, None), "overall survival"),
        (("endpoint", "Transplant"), (None, None), "event-free survival (Transplant)"),
    ],
)
def test_the_endpoint_is_read_from_new_and_old_runs(make_run, tmp_path, fact, columns, expected):
    config = {"dataset": dict(zip(["time_column", "event_column"], columns, strict=True))}
    make_run(tmp_path, n=9, config=config, account=[("outcomes", *fact)] if fact else [])
    assert endpoint(Run.load(tmp_path)) == expected
