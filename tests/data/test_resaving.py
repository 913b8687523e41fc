"""The same data, saved as people and programs save it, is the same cohort."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from survproto.data.sources import load
from survproto.data.sources.frames import cohort_from_frames
from survproto.errors import UserError
from survproto.formats import files as row_reader

COVARIATES = ["age", "site"]


def rewritten(frame, change):
    rows = change(list(csv.reader(io.StringIO(frame.to_csv()))))
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def as_r_writes(frame):
    return frame.to_csv(sep=" ", index_label=False, na_rep="NA", quoting=csv.QUOTE_NONNUMERIC)


SAVINGS = {
    "tabs": lambda f: f.to_csv(sep="\t"),
    "semicolons": lambda f: f.to_csv(sep=";"),
    "decimal commas": lambda f: f.to_csv(sep=";", decimal=","),
    "quoted decimal commas": lambda f: f.to_csv(decimal=","),
    "thousands": lambda f: f.to_csv(float_format="{:,.2f}".format),
    "exponents": lambda f: f.to_csv(float_format="%.12e"),
    "byte-order mark": lambda f: "\ufeff" + f.to_csv(),
    "CRLF": lambda f: f.to_csv(lineterminator="\r\n"),
    "CR": lambda f: f.to_csv(lineterminator="\r"),
    "all quoted": lambda f: f.to_csv(quoting=csv.QUOTE_ALL),
    "R": as_r_writes,
    "R with row numbers": lambda f: f.reset_index().to_csv(na_rep="NA"),
    "no corner": lambda f: f.rename_axis(None).to_csv(),
    "worded gaps": lambda f: f.to_csv(na_rep="[Not Available]"),
    "comments": lambda f: '#one, "two\n#three\n' + f.to_csv(),
    "title": lambda f: "Our study, as exported\n\n" + f.to_csv(),
    "title of several cells": lambda f: (
        "Experiment, baseline, v2\n" + f.to_csv(index_label="patient")
    ),
    "commented header": lambda f: "# Exported today\n# " + f.to_csv(index_label="id"),
    "padded title": lambda f: rewritten(f, lambda r: [["Experiment"] + [""] * f.shape[1], *r]),
    "empty rows": lambda f: f.to_csv().replace("\n", "\n\n,,\n  \n"),
    "padded cells": lambda f: rewritten(f, lambda r: [[f" {c} " for c in row] for row in r]),
    "trailing separator": lambda f: f.to_csv(lineterminator="\n").replace("\n", ",\n"),
    "trailing separator in rows": lambda f: rewritten(
        f, lambda r: r[:1] + [[*x, ""] for x in r[1:]]
    ),
    "rows reversed": lambda f: f[::-1].to_csv(),
    "columns reversed": lambda f: rewritten(f, lambda r: [row[::-1] for row in r]),
    "totals": lambda f: rewritten(f, lambda r: [*r, ["Total"] + ["99"] * f.shape[1]]),
}


@pytest.fixture
def same(random_tables, tmp_path):
    """Check that the folder holds what ``random_tables`` made."""

    def check(tables):
        expected = cohort_from_frames(
            {"mrna": tables["mrna"]}, tables["survival"], tables["clinical"], covariates=COVARIATES
        )
        cohort = load(path=tmp_path, covariates=COVARIATES)
        assert cohort.fingerprint() == expected.fingerprint()
        assert cohort.folds.to_numpy().tolist() == tables["folds"].to_numpy().tolist()

    return check


@pytest.mark.parametrize("saving", SAVINGS)
def test_text_savings(saving, random_tables, tmp_path, same):
    tables = random_tables()
    for name, frame in tables.items():
        (tmp_path / f"{name}.csv").write_bytes(SAVINGS[saving](frame).encode())
    same(tables)
    (tmp_path / "mrna.csv").write_bytes(SAVINGS[saving](tables["mrna"].T).encode())
    same(tables)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "CSV.GZ"])
def test_formats(suffix, transposed, random_tables, tmp_path, same):
    tables = random_tables()
    for name, frame in tables.items():
        frame, path = (
            frame.T if transposed and name == "mrna" else frame,
            tmp_path / f"{name}.{suffix}",
        )
        if suffix == "xlsx":
            frame.to_excel(path, startrow=2, startcol=1)
        elif suffix == "parquet":
            frame.to_parquet(path)
        else:
            path.write_bytes(gzip.compress(frame.to_csv().encode()))
    same(tables)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mudata(random_tables, tmp_path):
    mudata, anndata = pytest.importorskip("mudata"), pytest.importorskip("anndata")
    tables = random_tables()
    views = {"mrna": tables["mrna"], "cnv": tables["mrna"][:20].add_prefix("cnv-")}
    data = mudata.MuData({name: anndata.AnnData(frame) for name, frame in views.items()})
    data.obs = tables["survival"].join(tables["clinical"])
    data.write(tmp_path / "study.h5mu")
    expected = cohort_from_frames(views, tables["survival"], tables["clinical"], covariates=["age"])
    for path in (tmp_path, tmp_path / "study.h5mu"):
        cohort = load(path=path, covariates=["age"], complete=False)
        assert cohort.fingerprint() == expected.fingerprint()


@pytest.mark.parametrize("seed", range(25))
def test_any_mixture_of_savings_and_any_block_size(
    seed, random_tables, tmp_path, same, monkeypatch
):
    rng = np.random.default_rng(seed)
    tables = random_tables(seed, n=rng.integers(4, 40), n_features=rng.integers(3, 40))
    monkeypatch.setattr(row_reader, "_CHUNK_CHARACTERS", int(rng.integers(1500, 3000)))
    for name, frame in tables.items():
        frame = frame.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
        if name != "survival":
            frame = frame.rename(index=lambda id: id.lower().replace("-", "."))
        if name == "mrna" and rng.random() < 0.5:
            frame = frame.T
        (tmp_path / f"{name}.txt").write_bytes(SAVINGS[rng.choice(list(SAVINGS))](frame).encode())
    same(tables)


@pytest.mark.parametrize("seed", range(4))
def test_damaged_files_give_a_cohort_or_a_message(seed, random_tables, tmp_path):
    rng = np.random.default_rng(seed)
    texts = {name: frame.to_csv().encode() for name, frame in random_tables(seed, 4, 3).items()}
    outcomes = []
    for _ in range(25):
        victim = rng.choice(list(texts))
        for name, text in texts.items():
            if name == victim:
                start, junk = rng.integers(len(text)), rng.choice(list(b',;"\n\t #-.e0\xff'), 2)
                text = text[:start] + bytes(junk.tolist()) + text[start + rng.integers(40) :]
            (tmp_path / f"{name}.csv").write_bytes(text)
        try:
            cohort = load(path=tmp_path)
        except UserError as error:
            outcomes.append(str(error))
        else:
            assert cohort.patients.is_unique and (cohort.outcome.time >= 0).all()
    assert outcomes


def test_a_line_break_inside_a_cell_survives_the_end_of_a_block(folder, monkeypatch):
    monkeypatch.setattr(row_reader, "_CHUNK_CHARACTERS", 20)
    clinical = pd.DataFrame({"remark": ["a", "one\ntwo\nthree\nfour\nfive", "c"]}, list("ABC"))
    cohort = load(path=folder({"clinical.csv": clinical.to_csv()}), covariates=["remark"])
    assert cohort.covariates["remark"].tolist() == ["a", "one two three four five", "c"]
