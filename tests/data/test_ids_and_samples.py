"""Every value reaches its own patient, and every patient their tumour."""

import numpy as np
import pandas as pd
import pytest

from survproto.data.sources import load
from survproto.data.sources.frames import cohort_from_frames
from survproto.errors import UserError


def resaved(frame, separator=","):
    """As a spreadsheet saves what R wrote without a name for the first column."""
    header, rest = frame.to_csv(sep=separator, index_label=False).split("\n", 1)
    return f"{header}{separator}\n{rest}"


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_a_header_one_cell_to_the_left(study, read_study, is_study, separator):
    genes, outcomes = study
    numbered = outcomes.reset_index().set_axis(range(3, 123, 2))
    for matrix, table in ((genes.T, outcomes), (genes, numbered)):
        texts = {"mrna.csv": resaved(matrix, separator), "survival.csv": resaved(table, separator)}
        is_study(read_study(texts))


@pytest.mark.parametrize(
    "matrix",
    [
        "tpm,A,B,\ng1,1,2,3\ng2,4,5,6\n",
        "gene,,A,B\ng1,1,2,\ng2,4,5,\n",
        "gene,A,B\ng1,1.5,2,3\ng2,4,5,6\ng3,7,8,9\n",
    ],
)
def test_a_header_that_may_be_out_of_step_is_refused(folder, matrix):
    with pytest.raises(UserError, match="out of step"):
        load(path=folder({"mrna.csv": matrix}))


def test_an_unnamed_last_column_shifts_nothing(study, read_study, is_study):
    matrix = study[0].T.rename_axis("Gene name").assign(**{"": 99})
    is_study(read_study({"mrna.csv": matrix}))


@pytest.mark.parametrize("counter", ["", "X", "Unnamed: 0"])
@pytest.mark.parametrize("name", ["subject", "PatNr", "pid"])
def test_row_numbers_are_no_ids(study, read_study, frame_of, counter, name):
    ids = pd.Index(np.random.default_rng(0).permutation(60) + 1, name=name)
    genes, outcomes = (frame.set_axis(ids) for frame in study)

    def numbered(frame):
        return frame.reset_index().set_axis(pd.RangeIndex(1, 61, name=counter))

    cohort = read_study({"mrna.csv": numbered(genes[::-1]), "survival.csv": numbered(outcomes)})
    order = cohort.patients.astype(int)
    np.testing.assert_array_equal(cohort.outcome.time, outcomes.loc[order, "time"])
    np.testing.assert_allclose(frame_of(cohort), genes.loc[order], rtol=1e-6)


def test_ids_that_may_be_row_numbers_are_refused(folder):
    path = folder({"survival.csv": ",code,time,event\n1,2,400,1\n2,1,500,0\n"})
    with pytest.raises(UserError, match=r"dataset.id_column=code"):
        load(path=path)
    outcome = pd.DataFrame({"patient": [1, 0], "time": [400, 500], "event": [1, 0]})
    with pytest.raises(UserError, match=r"set_index\('patient'\)"):
        cohort_from_frames({"mrna": pd.DataFrame({"g": [1.0, 2.0]})}, outcome)


def paired(genes, tumour, normal):
    """Tumours and normal samples, named after their patients by these patterns."""
    return pd.concat([(genes - 3).rename(index=normal.format), genes.rename(index=tumour.format)])


@pytest.mark.parametrize(
    ("column", "tumour", "normal"),
    [
        ("sample_type", "Primary Tumor", "Solid Tissue Normal"),
        ("Tissue", "tumour", "non-tumour"),
        ("tissue type", "HCC", "adjacent liver"),
        ("group", "Cancer", "Paracancerous"),
        ("condition", "T", "N"),
        ("is_tumor", "1", "0"),
        ("sample_type_id", "01", "11"),
        ("origin", "primary", "liver metastasis"),
    ],
)
def test_the_table_of_samples_tells_the_tumour(study, read_study, is_study, column, tumour, normal):
    matrix = paired(study[0], "{}-2", "{}-1").rename_axis("sample")
    about = {"patient": [*study[0].index] * 2, column: [normal] * 60 + [tumour] * 60}
    is_study(read_study({"mrna.csv": matrix.T, "samples.csv": pd.DataFrame(about, matrix.index)}))


@pytest.mark.parametrize(
    ("tumour", "normal"), [("{}-T", "{}-N"), ("{}T1", "{}N1"), ("{}_tumor", "{}_Adj")]
)
def test_ids_tell_the_tumour(study, read_study, is_study, tumour, normal):
    matrix = paired(study[0], tumour, normal)
    is_study(read_study({"mrna.csv": matrix.T}))
    is_study(cohort_from_frames({"mrna": matrix}, study[1]))


def test_a_column_of_the_matrix_tells_the_tumour(study, read_study, is_study):
    matrix = paired(study[0], "{}", "{}").assign(tissue=["Normal"] * 60 + ["Tumor"] * 60)
    is_study(read_study({"mrna.csv": matrix}))
    is_study(read_study({"mrna.csv": matrix.T}))


def test_samples_that_nothing_tells_apart_are_refused_and_replicates_averaged(folder, frame_of):
    files = {
        "mrna.csv": "gene,s1,s2,s3\ng,1,2,7\n",
        "samples.csv": "sample,patient\ns1,A\ns2,A\ns3,B\n",
    }
    with pytest.raises(UserError, match="s1 and s2 of one patient"):
        load(path=folder(files))
    files["samples.csv"] = "sample,patient,tissue\ns1,A,tumor\ns2,A,tumor\ns3,B,tumor\n"
    assert frame_of(load(path=folder(files)))["g"].to_dict() == {"A": 1.5, "B": 7}


def test_a_subtype_or_trial_arm_is_no_normal_tissue(study, read_study, is_study):
    columns = {
        "pam50": ["Normal", "LumA", "Basal"],
        "arm": ["control", "drug"],
        "smoker": ["N", "Y"],
    }
    clinical = pd.DataFrame({k: np.resize(v, 60) for k, v in columns.items()}, study[0].index)
    is_study(read_study({"clinical.csv": clinical}))


def test_numeric_ids_are_not_confused_with_row_numbers(study, read_study):
    genes, outcomes = (table.set_axis(np.arange(60, 0, -1)) for table in study)
    files = {"mrna.csv": genes.rename_axis("patient")}
    table = outcomes.rename_axis("study_no").reset_index().set_axis(np.arange(1, 61))
    cohort = read_study(files | {"survival.csv": table.rename_axis("...1")})
    assert cohort.outcome.time[cohort.patients.get_loc("60")] == outcomes.loc[60, "time"]
    last = table[["time", "event"]].assign(Proband=table["study_no"])
    with pytest.raises(UserError, match="id_column=Proband"):
        read_study(files | {"survival.csv": last})


@pytest.mark.parametrize("other", ["tumor-free margin", "Xenograft of primary tumor"])
def test_other_tissue_is_not_averaged_with_the_tumour(folder, frame_of, other):
    files = {
        "mrna.csv": "gene,S1,S2\ng,100,2\n",
        "samples.csv": f"sample,patient,tissue\nS1,A,{other}\nS2,A,Primary tumor\n",
    }
    assert frame_of(load(path=folder(files))).loc["A", "g"] == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [("cytology", ["benign", "malignant"]), ("margin", ["Uninvolved", "Involved by carcinoma"])],
)
def test_a_clinical_finding_drops_no_patient(study, read_study, is_study, name, values):
    is_study(read_study({"clinical.csv": pd.DataFrame({name: values * 30}, study[0].index)}))


def test_an_unnamed_column_of_remarks_shifts_no_header(folder):
    rows = "".join(f"{i},male,{400 * i},1,seen\n" for i in (1, 2, 3))
    files = {"survival.csv": f"patient,sex,time,event,\n{rows}", "mrna.csv": "gene,1,2,3\ng,4,5,6"}
    assert load(path=folder(files)).outcome.time.tolist() == [400, 800, 1200]
