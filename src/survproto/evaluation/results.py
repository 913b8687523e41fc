"""The result of each fold, and the tables and metrics of a run that are made from them."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pandas as pd

from survproto.data.cohort import Cohort
from survproto.data.ids import patient_key
from survproto.data.summary import describe
from survproto.evaluation.inference.summary import Inference, infer
from survproto.evaluation.metrics import Scores
from survproto.runs import schema
from survproto.runs.reading import with_outcomes
from survproto.runs.writing import finish, write_tables
from survproto.storage import atomic, read_json, write_json

LIBRARIES = ("survproto", "torch", "lightning", "scikit-survival", "numpy", "pandas")


@dataclass(frozen=True)
class FoldResult:
    """One fold's rows of the run's tables, its metrics, and its entry in ``metrics.json``."""

    tables: dict[str, pd.DataFrame]
    metrics: dict[str, float | None]
    facts: dict[str, Any]

    @classmethod
    def of(
        cls,
        repeat: int,
        fold: int,
        test: Cohort,
        tables: Mapping[str, pd.DataFrame],
        scores: Scores,
        facts: Mapping[str, Any],
    ) -> Self:
        """Add the repeat and fold to the facts and to each table. Empty tables are left out."""
        label = {"repeat": repeat, "fold": fold}
        labelled = {}
        for name, table in tables.items():
            if len(table):
                first = ["patient"] * ("patient" in table) + list(label)
                labelled[name] = table.assign(**label)[[*dict.fromkeys([*first, *table])]]
        counts = {"n_test": len(test), "n_events": int(test.observed.event.sum())}
        limits = {"horizon_days": scores.horizon, "undefined": scores.undefined}
        return cls(labelled, scores.values, {**label, **counts, **facts, **limits})

    def save(self, path: Path) -> None:
        """Keep a finished fold, so that an interrupted run need not repeat it."""
        with atomic(path) as folder:
            write_json([list(self.tables), self.metrics, self.facts], folder / "fold.json")
            for name, table in self.tables.items():
                table.to_parquet(folder / f"{name}.parquet")

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a fold that ``save`` kept."""
        names, metrics, facts = read_json(path / "fold.json")
        return cls({n: pd.read_parquet(path / f"{n}.parquet") for n in names}, metrics, facts)


@dataclass(frozen=True)
class Results:
    """A finished evaluation: the tables of a run folder by name, and its ``metrics.json``."""

    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]

    @classmethod
    def gather(
        cls,
        folds: Iterable[FoldResult],
        cohort: Cohort,
        *,
        experiment: str,
        protocol: str,
        fingerprint: str,
        seconds: float,
    ) -> Self:
        """Join the folds. Metrics are averaged over them, never computed on pooled risks."""
        folds = sorted(folds, key=lambda fold: (fold.facts["repeat"], fold.facts["fold"]))
        tables = {
            name: pd.concat([f.tables[name] for f in folds if name in f.tables], ignore_index=True)
            for name in dict.fromkeys(name for fold in folds for name in fold.tables)
        }
        scored = tables["predictions"]
        annotations = cohort.annotations.drop(columns="patient", errors="ignore")
        annotations = annotations.set_axis(cohort.patients)[cohort.patients.isin(scored.patient)]
        tables["annotations"] = annotations.reset_index(names="patient")
        tables["account"] = describe(cohort)

        split = scored[["repeat", "fold", "time", "event"]].set_axis(
            scored.patient.map(patient_key)
        )
        split_digest = hashlib.sha256(split.sort_index(kind="stable").to_csv().encode())
        by_fold = pd.DataFrame([fold.metrics for fold in folds], dtype=float)
        summary = {
            "format": schema.FORMAT,
            "experiment": experiment,
            "dataset": cohort.name,
            "simulated": cohort.simulated,
            "protocol": protocol,
            "optimistic": protocol == "paper",
            "metrics": {name: _summarise(values) for name, values in by_fold.items()},
            "inference": infer(with_outcomes(scored)),
            "folds": [fold.facts for fold in folds],
            "fingerprint": {"data": fingerprint, "folds": split_digest.hexdigest()},
            "versions": {library: version(library) for library in LIBRARIES},
            "seconds": seconds,
        }
        return cls(tables, summary)

    @property
    def predictions(self) -> pd.DataFrame:
        """One row per test patient and repeat."""
        return self.tables["predictions"]

    @property
    def metrics(self) -> pd.DataFrame:
        """The ``mean`` and ``sd`` over folds of each metric."""
        return pd.DataFrame(self.summary["metrics"]).T[["mean", "sd"]].astype(float)

    @property
    def inference(self) -> Inference:
        """The main estimates with their 95% intervals and p-values; see docs/inference.md."""
        return self.summary["inference"]

    def write(self, folder: Path) -> None:
        """Write the tables, and last of all ``metrics.json``, which marks the run as finished."""
        write_tables(self.tables, folder)
        finish(self.summary, folder)


def _summarise(values: pd.Series) -> dict[str, Any]:
    mean, sd, *folds = (
        None if pd.isna(x) else float(x) for x in (values.mean(), values.std(), *values)
    )
    return {"mean": mean, "sd": sd, "folds": folds}
