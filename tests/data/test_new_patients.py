"""How a new patient is read never depends on who else is in the file."""

import numpy as np
import pandas as pd
import pytest

from survproto.data.sources import load
from survproto.errors import UserError

LEVELS = {"age": None, "stage": None, "smoker": ["no", "yes"]}


@pytest.fixture
def score(folder):
    def read(files, n_patients, **settings):
        texts = {name: table[:n_patients].to_csv(index=False) for name, table in files.items()}
        path = folder({"survival.csv": None} | texts, f"first_{n_patients}")
        return load(path=path, scoring=True, features={"mrna": ["g1", "g2"]}, **settings)

    return read


@pytest.mark.parametrize("n_patients", [1, 2, 12])
@pytest.mark.parametrize("id_name", ["patient", "MRN", "Proband"])
def test_numeric_ids_and_sparse_columns(score, frame_of, id_name, n_patients):
    """Only later patients have the preferred column of stages, and the first differ in smoking."""
    ids = {id_name: np.arange(101, 113), "smoker": ["yes", "no"] * 6}
    stages = {"pathologic_stage": [None] * 2 + ["I"] * 10, "uicc_stage": "III"}
    files = {
        "mrna.csv": pd.DataFrame(ids | {"g1": np.arange(12) + 0.5, "g2": 7}),
        "clinical.csv": pd.DataFrame(ids | stages | {"age": [">89"] + [50] * 11}),
    }
    cohort = score(files, n_patients, covariates=LEVELS)
    assert frame_of(cohort).loc["101"].to_dict() == {"g1": 0.5, "g2": 7}
    assert cohort.covariates.loc["101"].to_dict() == {"age": 89, "stage": 3, "smoker": "yes"}


def test_a_marked_sample_finds_its_clinical_row_without_an_outcome(score):
    files = {
        "mrna.csv": pd.DataFrame({"sample": ["P1-T", "P2-T"], "g1": [1, 2], "g2": [3, 4]}),
        "clinical.csv": pd.DataFrame({"patient": ["P1", "P2"], "age": [40, 50]}),
        "survival.csv": pd.DataFrame({"patient": ["P1"], "time": [400], "event": [1]}),
    }
    assert score(files, 2, covariates={"age": None}).covariates["age"].tolist() == [40, 50]


def test_times_that_cannot_be_days_are_refused_once_there_are_ten(score, caplog):
    ids = {"patient": [f"P{i}" for i in range(10)]}
    files = {
        "mrna.csv": pd.DataFrame(ids | {"g1": 1.5, "g2": 2.5}),
        "survival.csv": pd.DataFrame(ids | {"time": np.arange(5, 105, 10), "event": 1}),
    }
    assert score(files, 9).outcome.time.max() == 85
    assert not caplog.records
    with pytest.raises(UserError, match="no unit is stated"):
        score(files, 10)
    assert score(files, 10, time_unit="weeks").outcome.time.max() == 665
