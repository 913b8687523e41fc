import numpy as np
import pandas as pd
import pytest

from survproto.data.sources import load


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SURVPROTO_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def folder(tmp_path):
    """Write files over a cohort of three patients. ``None`` leaves a file out."""

    def write(files=(), name="cohort"):
        usual = {
            "survival.csv": "patient,time,event\nA,400,1\nB,500,0\nC,600,1\n",
            "mrna.csv": "patient,g1,g2\nA,1,2\nB,3,4\nC,5,6\n",
        }
        path = tmp_path / name
        path.mkdir(exist_ok=True)
        for file, content in (usual | dict(files)).items():
            if content is not None:
                (path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def frame_of():
    """A view's values, by patient and feature."""

    def read(cohort, name="mrna"):
        view = cohort.views[name]
        values = view.matrix(np.arange(len(view.features)))
        return pd.DataFrame(values, cohort.patients[view.present], view.features)

    return read


@pytest.fixture
def facts():
    """What a cohort's account says about a subject."""
    return lambda cohort, subject: {f: v for s, f, v in cohort.account if s == subject}


@pytest.fixture
def random_tables():
    """A seeded cohort as frames, by file name."""

    def make(seed=0, n=24, n_features=7):
        rng = np.random.default_rng(seed)
        ids = pd.Index([f"PT-{i:02}" for i in range(n)], name="patient")
        values = (rng.lognormal(4, 3, (n, n_features)) - 20).round(2)
        values[rng.random(values.shape) < 0.05] = np.nan
        survival = {"time": rng.uniform(400, 4000, n).round(1), "event": (np.arange(n) + 1) % 2}
        clinical = {
            "age": rng.uniform(30, 80, n).round(1),
            "site": np.resize(["left lobe", "right, upper", "both"], n),
        }
        return {
            "mrna": pd.DataFrame(values, ids, [f"hsa-{i}" for i in range(n_features)]),
            "survival": pd.DataFrame(survival, ids),
            "clinical": pd.DataFrame(clinical, ids),
            "folds": pd.DataFrame(
                {"repeat_0": np.arange(n) % 3, "repeat_1": np.arange(n) % 2}, ids
            ),
        }

    return make


@pytest.fixture
def study():
    """Sixty patients: genes of noise, and their outcomes, both indexed by patient."""
    rng = np.random.default_rng(7)
    ids = pd.Index([f"P{i:02}" for i in range(1, 61)], name="patient")
    names = ["OS9", "TIMELESS", "AGER", "EFS", "STAT1", "DAD1", "MAX", "TTR"]
    genes = pd.DataFrame(rng.normal(8, 1, (60, len(names))).round(2), ids, names)
    time = rng.choice(np.arange(30, 3000), 60, replace=False)
    return genes, pd.DataFrame({"time": time, "event": (rng.random(60) < 0.5) * 1}, ids)


@pytest.fixture
def read_study(study, folder):
    """Read the study from files, some of them replaced by text or frames."""

    def read(files=(), **settings):
        files = {"mrna.csv": study[0], "survival.csv": study[1]} | dict(files)
        texts = {n: f.to_csv() if isinstance(f, pd.DataFrame) else f for n, f in files.items()}
        return load(path=folder(texts), **settings)

    return read


@pytest.fixture
def is_study(study, frame_of):
    """Check that a cohort has the study's patients, outcomes and genes, and nothing else."""

    def check(cohort, days=0):
        genes, outcomes = study
        (view,) = cohort.views
        assert list(cohort.patients) == list(genes.index)
        assert list(cohort.views[view].features) == list(genes)
        np.testing.assert_allclose(frame_of(cohort, view), genes, rtol=1e-6)
        np.testing.assert_allclose(cohort.outcome.time, outcomes["time"], atol=days)
        np.testing.assert_array_equal(cohort.outcome.event, outcomes["event"])

    return check
