import numpy as np
import pytest

from survproto.data.sources import load
from survproto.data.sources.frames import cohort_from_frames
from survproto.errors import UserError


def test_a_xena_matrix_with_a_cbioportal_table(folder, frame_of):
    files = {
        "survival.csv": None,
        "mrna.csv": None,
        "HiSeqV2": "sample\tTCGA-AA-0002-01\tTCGA-AA-0001-01\nTP53\t9.5\t8.5\n",
        "README.txt": "Our cohort",
        "data_clinical_patient.txt": (
            "#Id\tAge\tSex\tStage\tT\tStatus\tMonths\n#1\t1\t1\t1\t1\t1\t1\n"
            "PATIENT_ID\tAGE\tSEX\tAJCC_PATHOLOGIC_TUMOR_STAGE\tPATH_T_STAGE\tOS_STATUS\tOS_MONTHS\n"
            "TCGA-AA-0001\t61\tFemale\tSTAGE IIIC\tT3\t1:DECEASED\t12\n"
            "TCGA-AA-0002\t[Not Available]\tM\tSTAGE X\tT1\t0:LIVING\t24\n"
        ),
    }
    cohort = load(path=folder(files), covariates="standard")
    assert frame_of(cohort)["TP53"].tolist() == [8.5, 9.5]
    assert cohort.outcome.time.tolist() == [365.25, 730.5]
    assert cohort.covariates.fillna(-1).to_dict("list") == {
        "age": [61, -1],
        "sex": ["female", "male"],
        "stage": [3, -1],
    }
    assert cohort.annotations["t_stage"].tolist() == ["T3", "T1"]
    assert not {"OS_STATUS", "OS_MONTHS", "AGE"} & set(cohort.annotations)


def test_only_named_columns_are_covariates(folder):
    clinical = "patient,Smoker,dose,ward,stage\nA, Yes ,1.5,x,early\nB,YES,,y,late\n"
    cohort = load(path=folder({"clinical.csv": clinical}), covariates=["smoker", "dose", "stage"])
    assert cohort.covariates.dtypes.tolist() == [object, float, object]
    assert cohort.covariates.fillna(-1).to_dict("list") == {
        "smoker": ["yes", "yes", -1],
        "dose": [1.5, -1, -1],
        "stage": ["early", "late", -1],
    }


def test_an_age_in_days_becomes_years(folder):
    path = folder({"clinical.csv": "patient,age_at_diagnosis\nA,14610\n"})
    assert load(path=path).annotations["age"].iloc[0] == 40


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"clinical.csv": "patient,age\nA,1\n"}, "no clinical column 'x'. The cohort has age"),
        ({"annotations.csv": "patient,x\nA,1\n"}, "no clinical column 'x'"),
        ({"clinical.csv": "patient,x,y\nA,,1\n"}, "'x' is empty for every patient"),
        ({"clinical.csv": "patient,x\nA,1\nA,2\n"}, "disagree on x for A"),
        ({"clinical.csv": "patient,x\nZ,1\n"}, "It has Z; they have A, B, C"),
        (
            {"clinical.csv": "patient,x\nA,>89\n" + "".join(f"P{i},{i}\n" for i in range(9))},
            "row 'A', column 'x': '>89' is not a number",
        ),
    ],
)
def test_bad_covariates_are_refused(folder, files, message):
    with pytest.raises(UserError, match=message):
        load(path=folder(files), covariates=["x"])


def test_a_fault_in_an_unused_column_is_only_noted(folder, facts):
    cohort = load(path=folder({"clinical.csv": "patient,age,drug\nA,61,x\nA,61,y\n"}))
    assert list(cohort.annotations) == ["age"]
    assert "disagree on drug" in facts(cohort, "clinical")["dropped: column drug"]


LEAKS = {
    "days_to_death": lambda time, event: 1.0,
    "DFS_STATUS": lambda time, event: "x",
    "logged": lambda time, event: -np.log(time),
    "group": lambda time, event: event.map({0: "u", 1: "v"}),
    "cause": lambda time, event: time.index.to_series().where(event == 1),
    "partly": lambda time, event: event.where(np.arange(len(event)) % 3 > 0),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_restates_the_outcome_is_refused(random_tables, name):
    tables = random_tables()
    survival, views = tables["survival"], {"mrna": tables["mrna"]}
    clinical = tables["clinical"].assign(**{name: LEAKS[name](survival["time"], survival["event"])})
    clinical["er_status"] = clinical["site"]
    with pytest.raises(UserError, match=f"{name}' restates the outcome"):
        cohort_from_frames(views, survival, clinical, covariates=[name])
    annotations = cohort_from_frames(views, survival, clinical).annotations
    assert list(annotations) == ["age", "site", "er_status"]
    scored = cohort_from_frames(
        views, survival, clinical, covariates=[name], features={"mrna": []}, scoring=True
    )
    assert list(scored.covariates) == [name]


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("Age (years),Gender,TNM stage,WHO grade", "61 years,F,IIIA,2"),
        ("age_months,patient_sex,pStage,histological_grade", "732,female,3,G2"),
        ("days_to_birth,gender.demographic,figo_stage.diagnoses,Grading", "-22280,f,Stage III,II"),
    ],
)
def test_standard_covariates_under_other_names(folder, names, cells):
    path = folder({"clinical.csv": f"patient,{names},age_at_death\nA,{cells},70\n"})
    found = load(path=path, covariates="standard").covariates.loc["A"].to_dict()
    assert found == {"age": pytest.approx(61, abs=0.01), "sex": "female", "stage": 3, "grade": 2}


def test_standard_covariates_are_not_overlooked_in_silence(folder):
    with pytest.raises(UserError, match=r"found none of .* has age_group"):
        load(path=folder({"clinical.csv": "patient,age_group\nA,old\n"}), covariates="standard")


def test_ages_in_an_unstated_unit_are_refused(study, read_study):
    clinical = study[1][[]].assign(age=range(400, 1000, 10))
    with pytest.raises(UserError, match="from 400 to 990 are not in years"):
        read_study({"clinical.csv": clinical}, covariates="standard")


@pytest.mark.parametrize("covariates", [["age"], {"age": None}])
@pytest.mark.parametrize("age", [999, -1, 9999])
def test_an_impossible_age_is_a_gap(folder, covariates, age):
    path = folder({"clinical.csv": f"patient,age\nA,{age}\nB,60\nC,70\n"})
    assert load(path=path, covariates=covariates).covariates["age"].fillna(0).tolist() == [
        0,
        60,
        70,
    ]


@pytest.mark.parametrize(
    ("age", "stage"),
    [
        ("patient.age_at_initial_pathologic_diagnosis", "patient.stage_event.pathologic_stage"),
        ("AgeAtBiopsy", "FIGO"),
        ("Age at study entry", "ann_arbor_clinical_stage"),
    ],
)
def test_further_names_of_age_and_stage(folder, age, stage):
    path = folder({"clinical.csv": f"patient,{age},{stage}\nA,90+,II\nB,50,IV\nC,60,I\n"})
    covariates = load(path=path, covariates="standard").covariates
    assert covariates.to_dict("list") == {"age": [90, 50, 60], "stage": [2, 4, 1]}
