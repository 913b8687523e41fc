"""Real files, where SURVPROTO_DATA has them. Expected values come from plain pandas."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survproto.data.sources import load

COHORTS = Path(os.environ.get("SURVPROTO_DATA", "unset")).resolve()
FORMATS = COHORTS.parent / "formats"
pytestmark = pytest.mark.skipif(not FORMATS.is_dir(), reason="needs formats/ beside SURVPROTO_DATA")


@pytest.fixture
def check(tmp_path):
    """Read an outcome file beside a matrix of all its patients, and compare the outcomes."""

    def read(file, ids, time, event):
        expected = pd.DataFrame({"time": pd.to_numeric(time, errors="coerce"), "event": event})
        expected = expected.set_axis(ids).dropna().query("time >= 0").sort_index()
        expected = expected[~expected.index.duplicated()]
        pd.DataFrame({"g": 1}, ids.dropna().unique()).to_csv(tmp_path / "mrna.csv")
        (tmp_path / file.name).symlink_to(file)
        cohort = load(path=tmp_path, covariates="standard")
        assert list(cohort.patients) == list(expected.index)
        np.testing.assert_allclose(cohort.outcome.time, expected["time"])
        np.testing.assert_array_equal(cohort.outcome.event, expected["event"] == 1)
        assert not cohort.annotations.columns.str.contains("(?i)death|vital|follow|^_?OS").any()
        return cohort

    return read


def test_authors(check):
    raw = pd.read_csv(file := FORMATS / "authors/breast_survival.csv")
    outcome = check(file, raw["sampleNames"], raw["times"], raw["status"]).outcome
    assert (len(outcome.time), outcome.event.sum(), (outcome.time == 0).sum()) == (619, 47, 35)


def test_xena(check):
    raw = pd.read_csv(file := FORMATS / "xena/LUAD_clinicalMatrix.gz", sep="\t")
    cohort = check(file, raw["sampleID"].str[:12], raw["OS.time"], raw["OS"])
    assert list(cohort.covariates) == ["age", "sex", "stage"]
    stage = raw.groupby("_PATIENT")["pathologic_stage"].first()[cohort.patients]
    assert (cohort.covariates["stage"] == 4).sum() == (stage == "Stage IV").sum() > 0


def test_gdc_biotab(check):
    file = FORMATS / "gdc-biotab/clinical_patient_ov.txt"
    raw = pd.read_csv(file, sep="\t", skiprows=[1, 2])
    event = raw["vital_status"].map({"Dead": 1, "Alive": 0})
    time = raw["death_days_to"].where(event == 1, raw["last_contact_days_to"])
    cohort = check(file, raw["bcr_patient_barcode"], time, event)
    assert list(cohort.covariates) == ["age", "sex", "stage", "grade"]
    assert "1-10 mm" in set(cohort.annotations["residual_disease"])


@pytest.mark.parametrize("name", ["data_clinical_patients", "ovarian_data_clinical_patient"])
def test_cbioportal_patients(check, name):
    raw = pd.read_csv(file := FORMATS / f"cbioportal/{name}.txt", sep="\t", skiprows=4)
    days = pd.to_numeric(raw["OS_MONTHS"], errors="coerce") * 365.25 / 12
    check(file, raw["PATIENT_ID"], days, raw["OS_STATUS"].map({"1:DECEASED": 1, "0:LIVING": 0}))


def test_cbioportal_study(frame_of):
    study = FORMATS / "cbioportal"
    cohort = load(path=study, files={"clinical": "data_clinical_patients.txt"}, complete=False)
    patients = pd.read_csv(study / "data_clinical_patients.txt", sep="\t", skiprows=4, index_col=0)
    known = patients.index[pd.to_numeric(patients["OS_MONTHS"], errors="coerce") >= 0]
    for view, file in {"mrna": "expression_median", "methylation": "methylation_hm27"}.items():
        raw = pd.read_csv(study / f"data_{file}.txt", sep="\t", index_col=0).iloc[:, 1:].T
        raw = raw.rename(index=lambda id: id[:12]).filter(known, axis=0).sort_index()
        assert list(frame_of(cohort, view).index) == list(raw.index)
        np.testing.assert_allclose(frame_of(cohort, view)[raw.columns], raw, rtol=1e-6)
    assert "basal-like" in set(cohort.annotations["SUBTYPE"])


def test_benchmark(frame_of, facts):
    cohort = load(path=FORMATS / "shamir", covariates="standard")
    raw = pd.read_csv(FORMATS / "shamir/mirna", sep=" ").T
    raw = raw.rename(index=lambda id: id.replace(".", "-"))
    survival = pd.read_csv(FORMATS / "shamir/survival", sep="\t", index_col=0).dropna()
    survival = survival[~survival.index.duplicated()].filter(raw.index, axis=0).sort_index()
    assert list(cohort.patients) == list(survival.index)
    np.testing.assert_array_equal(cohort.outcome.time, survival["Survival"])
    np.testing.assert_allclose(frame_of(cohort, "mirna"), raw.loc[survival.index], rtol=1e-6)
    assert facts(cohort, "outcomes")["read"] == "651 rows of 200 patients"
    assert facts(cohort, "outcomes")["unusable: neither time nor status"].startswith("13:")
    assert list(cohort.covariates) == ["age", "sex"]


def test_benchmark_clinical(check):
    raw = pd.read_csv(file := FORMATS / "shamir/clinical_aml", sep="\t")
    check(file, raw["_PATIENT"], raw["_OS"], raw["_OS_IND"])


@pytest.mark.parametrize(
    ("name", "settings", "n_patients"),
    [
        ("ovarian", {}, 337),
        ("ovarian", {"views": ["mrna", "mirna", "rppa"], "complete": False}, 555),
        ("luad", {"views": ["mrna", "mirna", "cnv", "mutation"]}, 448),
        ("sarcoma", {"views": ["mirna", "rppa"], "complete": False}, 261),
        ("pooled", {"cohorts": ["breast", "colon", "kidney", "liver", "lung", "melanoma"]}, 2476),
    ],
)
def test_cohorts(name, settings, n_patients):
    if not all((COHORTS / member).is_dir() for member in settings.get("cohorts", [name])):
        pytest.skip(f"SURVPROTO_DATA lacks {name}")
    assert len(load(name, **settings)) == n_patients
