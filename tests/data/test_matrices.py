import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from survproto.data.features import feature_key, respell
from survproto.data.ids import patient_key
from survproto.data.sources import load
from survproto.errors import UserError
from survproto.formats import limits

TCGA = "patient,time,event\ntcga.aa.0001,400,1\ntcga.aa.0002,500,0\ntcga.aa.0003,600,1\n"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("TCGA-AB-2802", " tcga.ab.2802.03 ", True),
        ("TCGA-AB-2802", "TCGA_AB_2802-01A-11R-A00Z-07", True),
        ("007", "7.0", True),
        ("12-b", "X12.B", True),
        ("P-1-11", "P-11-1", False),
        ("P-1", "P-1-01", False),
        ("10", "1", False),
    ],
)
def test_patient_keys(one, other, same):
    assert (patient_key(one) == patient_key(other)) == same


def test_features_are_respelled_only_where_it_is_unambiguous():
    assert feature_key("hsa.let.7a.1") == feature_key("hsa-let-7a-1")
    assert feature_key("X14.3.3_beta") == feature_key("14-3-3_beta")
    assert respell(["a.1", "b.1", "b_1", "c"], ["A-1", "b-1"]) == ["A-1", "b.1", "b_1", "c"]


def test_the_lowest_tumour_sample_is_kept_and_spelled_as_the_outcomes_do(folder, frame_of, facts):
    samples = "0001-06,0001-01B,0001-01A,0001-11,0002-06,0003-11".replace("000", "TCGA-AA-000")
    cohort = load(path=folder({"survival.csv": TCGA, "mrna.csv": f"gene,{samples}\ng,1,2,3,4,5,6"}))
    assert frame_of(cohort)["g"].to_dict() == {"tcga.aa.0001": 3, "tcga.aa.0002": 5}
    assert facts(cohort, "mrna")["dropped: samples of normal tissue"].startswith("2:")
    assert facts(cohort, "cohort")["dropped: an outcome but no view"] == "1: tcga.aa.0003"


def test_a_sample_table_joins_samples_to_patients(folder, frame_of):
    files = {
        "data_clinical_sample.txt": "PATIENT_ID\tSAMPLE_ID\tTYPE\nA\t1\tMet\nA\t2\tT\nB\t3\t",
        "mrna.csv": "gene,3,2,1\ng,3,2,1\n",
    }
    assert frame_of(load(path=folder(files)))["g"].to_dict() == {"A": 2, "B": 3}


def test_a_square_matrix_is_oriented_by_its_ids(folder, frame_of):
    cohort = load(path=folder({"mrna.csv": "patient,A,B\ng1,1,2\ng2,3,4\n"}))
    assert frame_of(cohort).loc["B"].to_dict() == {"g1": 2, "g2": 4}


def test_ids_may_be_numbers(folder, frame_of):
    files = {
        "survival.csv": "case,time,event\n007,400,1\n8,500,0\n",
        "mrna.csv": "case,g,batch\n8,2,early\n7,1,early\n",
    }
    assert frame_of(load(path=folder(files))).to_dict() == {"g": {"007": 1, "8": 2}}


def test_a_repeated_gene_is_the_mean_of_its_copies(folder, frame_of, facts):
    cohort = load(path=folder({"mrna.csv": "gene,A,B,C\ng,1,,\nh,7,8,9\ng,2,4,\n"}))
    np.testing.assert_array_equal(frame_of(cohort), [[1.5, 7], [4, 8], [np.nan, 9]])
    assert facts(cohort, "mrna")["repeated features, averaged"] == "g"


def test_a_gene_without_a_symbol_goes_by_its_entrez_id(folder, frame_of):
    matrix = "Entrez_Gene_Id,Hugo_Symbol,Cytoband,A,B\n7157,TP53,17p,1,2\n99,,1q,3,4\n"
    assert frame_of(load(path=folder({"mrna.csv": matrix}))).loc["B"].to_dict() == {
        "TP53": 2,
        "99": 4,
    }


def test_outcomes_inside_a_matrix_are_no_features(folder):
    cohort = load(path=folder({"mrna.csv": "patient,OS.time,OS,OS9\nA,400,1,5\nB,500,0,6\n"}))
    assert list(cohort.views["mrna"].features) == ["OS9"]


def test_odd_names_stay_text(folder, frame_of):
    names = ["=1+1", "<script>", r"$\x$", "NA"]
    files = {
        "survival.csv": "patient,time,event\n" + "".join(f"{name},400,1\n" for name in names),
        "mrna.csv": "patient,=A1,<b>,None\n" + "".join(f"{name},1,2,3\n" for name in names),
    }
    frame = frame_of(load(path=folder(files)))
    assert (list(frame.index), list(frame)) == (sorted(names), ["=A1", "<b>", "None"])


def test_patients_who_lack_a_view_are_kept_on_request(folder):
    path = folder({"mirna.tsv": "patient\tm\nB\t\nC\t1\nA\t2\nD\t3\n"})
    assert list(load(path=path).patients) == ["A", "C"]
    assert load(path=path, complete=False).views["mirna"].present.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ("patient,g1,g2\nA,1,2\nB,-inf,4\n", "infinite values, such as g1 of B"),
        ("patient,g1,g2\nA,1,1e39\nB,3,4\n", "infinite values, such as g2 of A"),
        ("patient,g,g\nA,inf,-inf\nB,3,4\n", "infinite values, such as g of A"),
        ("patient,g1,g2\nA,1,2\nB,low,4\nC,5,6\n", "row 'B', column 'g1': 'low' is not a number"),
        ("gene,A,B\ng1,x,1\ng2,y,2\n", "text instead of numbers in column A"),
        ("patient,g1,g2\nA,1,2\nB,3,4\nC,5", "starts with 'C' has 2 cells, but the header has 3"),
        ("patient,g1,g2\nA,1,2\nB,3,4\nC,5,6,5\n", "starts with 'C' has 4 cells"),
        ('patient,g1,g2\nA,1,2\nB,3,"4\nC,5,6\n', "quotation mark"),
        ("patient,g1,g2\nA,1,2\na,3,4\n", "twice, with different values"),
        ("patient,g1,g2\nX,1,2\nY,3,4\n", "rows such as X, columns such as g1; they have A, B, C"),
        ("x,A,B\nA,1,2\nB,3,4\n", "both in its rows and in its columns"),
        ("A,1.5,2\nB,3,4\nC,5,6\n", "has no header"),
        ("patient,g1\nA,low\nB,high\n", "not a matrix of numbers"),
        ('patient,g1\nA,"1,234"\nB,56\n', "'1,234' may have decimals or thousands"),
        ("patient;g1\nA;1.234\nB;56\n", "'1.234' may have decimals or thousands"),
        ("patient;g1\nA;1.5\nB;2,5\nC;3,5", "'1.5' is not a number with the decimal mark ','"),
        ("patient,g1,g2\n", "no header with rows of data"),
        ("", "holds no table"),
        ("patient,gène\nA,1\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_bad_matrices_are_refused_by_file_and_cause(folder, matrix, message):
    with pytest.raises(UserError, match=message) as error:
        load(path=folder({"mrna.csv": matrix}))
    assert "mrna.csv" in str(error.value)


@pytest.mark.parametrize(("decimal", "value"), [("point", 1234), ("comma", 1.234)])
def test_the_decimal_mark_can_be_named(folder, frame_of, decimal, value):
    cohort = load(path=folder({"mrna.csv": "patient;g\nA;1,234\nB;56\n"}), decimal=decimal)
    assert frame_of(cohort).loc["A", "g"] == np.float32(value)


@pytest.mark.parametrize("file", ["x.csv.gz", "x.xlsx", "x.parquet", "x.h5mu"])
@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", gzip.compress(b"patient,g\nA,1\n" * 99)[:-12]],
    ids=["empty", "page", "cut"],
)
def test_damaged_containers_are_refused(folder, file, content):
    with pytest.raises(UserError, match=file):
        load(path=folder({file: content}))


def test_a_workbook_may_have_notes_but_only_one_table(folder):
    path, table = folder(), pd.DataFrame({"m": [1, 2]}, ["A", "B"])
    with pd.ExcelWriter(path / "mirna.xlsx") as writer:
        pd.DataFrame({"Notes": ["Exported", "today"]}).to_excel(writer, sheet_name="a", index=False)
        table.to_excel(writer, sheet_name="raw")
    assert list(load(path=path).views["mirna"].features) == ["m"]
    with pd.ExcelWriter(path / "mirna.xlsx", mode="a") as writer:
        table.to_excel(writer, sheet_name="normalised")
    with pytest.raises(UserError, match="each of the sheets raw, normalised"):
        load(path=path)


def test_compressed_bombs_are_refused(folder, monkeypatch):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1_000_000)
    text = b"gene,A,B\n" + b"g,0,0\n" * 500_000
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", text)
    bombs = {
        "declared.csv.gz": gzip.compress(text),
        "hidden.csv.gz": gzip.compress(text) + gzip.compress(b"g,0,0\n"),
        "workbook.xlsx": workbook.getvalue(),
        "constant.parquet": pd.DataFrame({"g": np.zeros(2_000_000)}).to_parquet(compression="zstd"),
    }
    for file, bomb in bombs.items():
        with pytest.raises(UserError, match=f"{file} is damaged, or unpacks to over 200 times"):
            load(path=folder({file: bomb}, name=file.split(".")[0]))


@pytest.mark.parametrize(
    ("limit", "value", "file"),
    [
        ("MATRIX_CELLS", 8, "mrna"),
        ("TABLE_CELLS", 8, "survival"),
        ("ROWS_OR_COLUMNS", 3, "survival"),
    ],
)
def test_size_limits(folder, monkeypatch, limit, value, file):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(UserError, match=f"{file}.csv is too large"):
        load(path=folder())


def test_an_endless_line_is_refused(folder, monkeypatch):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 1000)
    with pytest.raises(UserError, match="a line of over 1,000 characters"):
        load(path=folder({"mrna.csv": "x" * 2_100_000}))


@pytest.mark.parametrize("padding", ["Unnamed: 60", "X", "...61"])
def test_a_shifted_header_that_pandas_or_r_saved_again(study, read_study, is_study, padding):
    table = study[0].T.reset_index().set_axis([*study[0].index, padding], axis=1)
    is_study(read_study({"mrna.csv": table.to_csv(index=False)}))


def test_the_only_table_holds_the_features_whatever_its_name(study, read_study, is_study):
    files = {"mrna.csv": None, "survival.csv": None, "survival_data.csv": study[1].join(study[0])}
    is_study(read_study(files))
