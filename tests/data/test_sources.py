"""Folders, named and pooled cohorts, auxiliary cohorts, frames, and patients to be scored."""

import numpy as np
import pandas as pd
import pytest

from survproto.config import build, compose
from survproto.data.sources import load
from survproto.data.sources.frames import cohort_from_frames
from survproto.data.summary import describe
from survproto.errors import UserError

MATRIX = "patient,m\nA,1\nB,2\nC,3\n"
OTHER = {
    "survival.csv": "patient,time,event\nAA,700,1\nE,800,0\n",
    "mrna.csv": "gene,E,AA\nG2,5,2\ng3,1,6\n",
    "clinical.csv": "patient,age\nE,70\n",
}
FEATURES = {"mrna": ["g1", "g2"], "mirna": ["m"]}


def configured(*overrides):
    return build(compose(overrides)["dataset"])


def test_settings_are_overridden_without_a_plus(folder):
    path = folder({"survival.csv": None, "fu.txt": "who,fu,dead\nA,2,2\nB,1,1\n"})
    cohort = configured(
        "dataset=folder",
        f"dataset.path='{path}'",
        "dataset.files={survival:fu.txt,rna:mrna.csv}",
        "dataset.time_column=fu",
        "dataset.time_unit=years",
        "dataset.event_coding={1:0,2:1}",
    )
    assert (cohort.name, list(cohort.views)) == ("cohort", ["rna"])
    assert cohort.outcome.time.tolist() == [730.5, 365.25]
    assert cohort.outcome.event.tolist() == [True, False]


def test_a_named_data_set_has_the_papers_views(folder, monkeypatch):
    path = folder({"mirna.csv": MATRIX, "rppa.csv": MATRIX}, name="ovarian")
    monkeypatch.setenv("SURVPROTO_DATA", str(path.parent))
    assert list(configured("dataset=ovarian").views) == ["mrna", "mirna"]
    assert list(load(path=path).views) == ["mirna", "mrna", "rppa"]
    with pytest.raises(UserError, match=r"has the views: mirna, mrna, rppa. Needed: cnv"):
        load("ovarian", views=["cnv"])


@pytest.mark.parametrize(
    ("files", "views"),
    [
        (["breastexp.csv", "breastmirna.csv"], {"mrna", "mirna"}),
        (["exp", "mirna", "methy"], {"mrna", "mirna", "methylation"}),
        (["LUAD_mRNA.csv", "LUAD_CNV.csv", "._LUAD_CNV.csv"], {"mrna", "cnv"}),
        (["data_mrna_a.txt", "data_mrna_b.txt", "meta_a.txt"], {"data_mrna_a", "data_mrna_b"}),
        (["mrna.csv", "old_mrna.csv", "plot.png"], {"mrna", "old_mrna"}),
    ],
)
def test_views_are_named_after_files(folder, files, views):
    assert set(load(path=folder({"mrna.csv": None} | dict.fromkeys(files, MATRIX))).views) == views


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"mrna.tsv": MATRIX}, {}, "several files for mrna: mrna.csv, mrna.tsv"),
        ({}, {"files": {"mirna": "absent.csv"}}, "absent.csv cannot be read"),
        ({"mrna.csv": None}, {}, "has the views: none"),
        ({"x.csv": "patient,m\nA,1\n", "y.csv": "patient,m\nB,1\n"}, {}, "dataset.complete=false"),
        ({}, {"auxiliary": ["nowhere"]}, "nowhere is neither a folder nor one of aml"),
        ({}, {"id_column": "who"}, "no table in .* has 'who'"),
        ({}, {"files": ["mrna.csv"]}, "dataset.files cannot be"),
        ({}, {"time_unit": 30}, "dataset.time_unit cannot be 30"),
        ({}, {"decimal": ";"}, "'point' or 'comma'"),
        ({}, {"complete": "no"}, "dataset.complete cannot be 'no'"),
        ({}, {"scoring": True, "features": {"cnv": ["g1"]}}, "Needed: cnv"),
        (
            {"survival.csv": None},
            {"scoring": True, "features": {"mrna": ["x"]}},
            "none of the model's features",
        ),
    ],
)
def test_bad_folders_are_refused(folder, files, settings, message):
    with pytest.raises(UserError, match=message):
        load(path=folder(files), **settings)


def test_pooling_keeps_shared_features_and_strata(folder, frame_of):
    members = [folder(name="one"), folder(OTHER, name="two")]
    cohort = load("both", cohorts=members, views=["mrna"], covariates="standard", stratified=True)
    assert frame_of(cohort).to_dict() == {"g2": {"A": 2, "AA": 2, "B": 4, "C": 6, "E": 5}}
    assert cohort.strata.tolist() == ["one", "two", "one", "one", "two"]
    assert cohort.outcome.time.tolist() == [400, 700, 500, 600, 800]
    assert cohort.covariates["age"].dropna().to_dict() == {"E": 70}
    assert cohort.stratified and cohort.folds is None


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "one, two share patients"),
        (OTHER | {"mrna.csv": "gene,E,AA\nx,1,2\n"}, "no mrna feature in common"),
        (OTHER | {"mrna.csv": "gene,E,AA\ng1,0,9000\ng2,3,500\n"}, "on different scales"),
        (OTHER | {"mrna.csv": "gene,E,AA\ng1,-1,1\ng2,1.5,-1.5\n"}, "on different scales"),
    ],
)
def test_cohorts_that_cannot_be_pooled(folder, files, message):
    with pytest.raises(UserError, match=message):
        load("both", cohorts=[folder(name="one"), folder(files, name="two")], views=["mrna"])


def test_auxiliary_cohorts_lose_the_targets_patients(folder, frame_of):
    files = {
        "survival.csv": "patient,time,event\na,700,1\nE,800,1\n",
        "mrna.csv": "gene,E,a\nG2,5,2\ng3,1,6\n",
        "rppa.csv": "not a matrix",
    }
    target = folder({"mirna.csv": MATRIX})
    (other,) = load(path=target, auxiliary=[folder(files, name="two"), target]).auxiliary
    assert frame_of(other).to_dict() == {"g2": {"E": 5}, "g3": {"E": 1}}
    assert list(other.views) == ["mrna"]
    strange = folder(OTHER | {"mrna.csv": "gene,E,AA\nx,1,2\n"}, name="strange")
    with pytest.raises(UserError, match="strange shares no feature with cohort"):
        load(path=target, auxiliary=[strange])


@pytest.mark.parametrize("matrix", ["id,g2,g1\nN,2,1\n", "gene,N\ng2,2\ng1,1\n", "N\ng2 2\ng1 1\n"])
def test_a_single_new_patient_is_oriented_by_features(folder, frame_of, matrix):
    files = {"survival.csv": None, "mrna.csv": matrix, "folds.csv": "?", "rppa.csv": "?"}
    cohort = load(
        path=folder(files), features=FEATURES, scoring=True, complete=False, auxiliary=["nowhere"]
    )
    assert frame_of(cohort).to_dict("index") == {"N": {"g1": 1, "g2": 2}}
    assert cohort.outcome is None and cohort.folds is None
    assert ["mrna", "patients", "1 of 1"] in describe(cohort).to_numpy().tolist()


def test_everyone_is_scored_whatever_their_outcome(folder):
    path = folder({"survival.csv": "patient,time,event\nA,400,0\nB,-1,1\n"})
    cohort = load(path=path, features=FEATURES, scoring=True, complete=False)
    np.testing.assert_array_equal(cohort.outcome.time, [400, np.nan, np.nan])
    assert not cohort.outcome.event.any()
    assert ["outcomes", "events", "0 in 1 patients"] in describe(cohort).to_numpy().tolist()


def test_frames_with_integer_indexes(frame_of):
    matrix = pd.DataFrame([[1, None], [3, "4"]])
    outcome = pd.DataFrame({"time": [500.0, 400.0], "event": [False, True]}, [1, 0])
    cohort = cohort_from_frames({"mrna": matrix}, outcome)
    assert frame_of(cohort).fillna(-1).to_dict() == {"0": {"0": 1, "1": 3}, "1": {"0": -1, "1": 4}}
    assert cohort.outcome.event.tolist() == [True, False]
    with pytest.raises(UserError, match="It has x, y; they have 0, 1"):
        cohort_from_frames({"mrna": matrix.set_axis(["x", "y"])}, outcome)


def test_the_account_summarises_outcomes_and_views(folder):
    table = describe(load(path=folder({"mrna.csv": "patient,g,h\nA,1,\nB,300,4\nC,5,6\nD,1,1\n"})))
    found = table.set_index(["subject", "fact"])["value"].to_dict()
    assert found["outcomes", "events"] == "2 in 3 patients"
    assert found["outcomes", "follow-up"].endswith("times from 400 to 600 days")
    assert found["mrna", "scale"] == "linear"
    assert found["mrna", "empty cells"] == "1 (16.7%)"
    assert found["cohort", "dropped: not in the outcomes"] == "1: D"


def test_names_with_dots_are_read_and_other_files_are_listed(folder, facts):
    files = {
        "mrna.csv": None,
        "TCGA.LUAD.sampleMap_HiSeqV2": "sample\tA\tB\ng\t1\t2\n",
        "TCGA.LUAD.sampleMap_LUAD_clinicalMatrix": "sampleID\tage\nA\t61\n",
        "analysis.R": "x <- 1",
        "survival.rda": b"\x1f\x8b",
    }
    cohort = load(path=folder(files), covariates=["age"])
    assert (list(cohort.views), cohort.covariates.loc["A", "age"]) == (["mrna"], 61)
    assert facts(cohort, "files")["dropped: not used"] == "2: analysis.R, survival.rda"


@pytest.mark.parametrize("file", ["mirna.rda", "clinical.rds", "counts.RData"])
def test_data_in_a_format_that_is_not_read_is_refused(folder, file):
    with pytest.raises(UserError, match=f"{file} is in a format that survproto does not read"):
        load(path=folder({file: b"\x1f\x8b"}))


def test_the_encoding_can_be_named(folder):
    path = folder({"mrna.csv": "patient,gène\nA,1\n".encode("cp1252")})
    assert list(load(path=path, encoding="cp1252").views["mrna"].features) == ["gène"]
    with pytest.raises(UserError, match=r"dataset.encoding"):
        load(path=path, encoding="klingon")
