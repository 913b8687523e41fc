"""Reading finished run folders."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import yaml

from survproto.errors import UserError
from survproto.runs import schema
from survproto.storage import read_csv, read_json


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run. Its tables are read when first asked for.

    Attributes:
        path: The run folder.
        config: The content of ``config.yaml``.
        results: The content of ``metrics.json``.
    """

    path: Path
    config: Mapping[str, Any]
    results: Mapping[str, Any]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Open a run folder, or raise ``UserError`` if it holds no finished run."""
        for name in (schema.CONFIG, schema.SUMMARY, schema.table_file("predictions")):
            if not (path / name).is_file():
                raise UserError(f"{path} is not a finished run: it has no {name}.")
        results = read_json(path / schema.SUMMARY)
        if not isinstance(results, dict) or results.get("format") != schema.FORMAT:
            raise UserError(
                f"{path / schema.SUMMARY} is not in format {schema.FORMAT}, which this version of "
                "survproto reads. If a newer version wrote it, upgrade."
            )
        return cls(path, _read_config(path), results)

    @property
    def name(self) -> str:
        """The experiment."""
        return str(self.results["experiment"])

    @property
    def dataset(self) -> str:
        """The name of the data set."""
        return str(self.results["dataset"])

    @property
    def protocol(self) -> str:
        """``heldout``, ``paper`` or ``external``."""
        return str(self.results["protocol"])

    @property
    def labels(self) -> tuple[str, ...]:
        """The warnings, ``optimistic`` and ``simulated``, that must go with its figures."""
        return tuple(label for label in ("optimistic", "simulated") if self.results[label])

    @cached_property
    def folds(self) -> pd.DataFrame:
        """Each fold's record and metrics (NaN if undefined), by repeat and fold."""
        metrics = {
            name: np.array(metric["folds"], dtype=float)
            for name, metric in self.results["metrics"].items()
        }
        return pd.DataFrame(self.results["folds"]).assign(**metrics).set_index(["repeat", "fold"])

    @cached_property
    def scored(self) -> pd.DataFrame:
        """Every row of ``predictions.csv``."""
        table, path = self.table("predictions"), self.path / schema.table_file("predictions")
        if table is None or not set(schema.PREDICTION_COLUMNS) <= set(table):
            raise UserError(f"{path} needs the columns {', '.join(schema.PREDICTION_COLUMNS)}.")
        return table

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """One row per scored patient and repeat, without those that a validation left out."""
        table, path = with_outcomes(self.scored), self.path / schema.table_file("predictions")
        if len(table) != self.folds["n_test"].sum():
            raise UserError(
                f"{path} is damaged: it does not hold the patients and "
                f"outcomes that {schema.SUMMARY} counts."
            )
        return table

    @cached_property
    def account(self) -> pd.DataFrame:
        """The log of what was read and dropped, as text. Its values can name patients."""
        table = self.table("account")
        columns = ["subject", "fact", "value"]
        return (pd.DataFrame(columns=columns) if table is None else table).fillna("").astype(str)

    @property
    def uses_covariates(self) -> bool:
        """Whether clinical columns are among the model's inputs."""
        if self.account.empty:
            return bool((self.config.get("dataset") or {}).get("covariates"))
        return bool((self.account["subject"] == "covariates").any())

    @property
    def plugin_code(self) -> str | None:
        """A digest of the source of the user's own plugins, if the run recorded one."""
        return _identity(self.path).get("plugin code")

    @cached_property
    def trained_model(self) -> tuple[str, str]:
        """The path and the digest of the model that a validation scored with, before any adapting.

        A model that an earlier ``predict`` adapted and saved is traced back through that folder.
        """
        folder, path, visited = self.path, str(self.config.get("saved_model")), set()
        while (source := Path(path).expanduser().parent) not in visited:
            visited.add(source)
            is_run = Path(path).name == schema.MODEL and (source / schema.CONFIG).is_file()
            if is_run and (earlier := _read_config(source).get("saved_model")):
                folder, path = source, str(earlier)
        return path, str(_identity(folder).get("model", path))

    def facts(self, subject: str, fact: str) -> list[str]:
        """The values that ``account.csv`` gives for this subject and fact."""
        rows = self.account
        return rows["value"][(rows["subject"] == subject) & (rows["fact"] == fact)].tolist()

    def table(self, name: str) -> pd.DataFrame | None:
        """Read ``<name>.csv``, if the run has it."""
        path = self.path / schema.table_file(name)
        try:
            return read_csv(path) if path.exists() else None
        except ValueError as error:
            raise UserError(f"{path} is damaged: {error}") from error


def _read_config(folder: Path) -> dict[str, Any]:
    path = folder / schema.CONFIG
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise UserError(f"{path} is damaged: it is not YAML.") from error
    if not isinstance(config, dict):
        raise UserError(f"{path} is damaged: it holds no settings.")
    return config


def _identity(folder: Path) -> dict[str, Any]:
    path = folder / schema.IDENTITY
    return read_json(path) if path.exists() else {}


def with_outcomes(predictions: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows that are evaluated: those with an outcome, unless validation left them out."""
    if "validated" in predictions:
        predictions = predictions[predictions["validated"]]
    return predictions.dropna(subset=["time", "event"]).astype({"time": float, "event": bool})


def has_clinical_model(predictions: pd.DataFrame) -> bool:
    """Whether a clinical-only model scored every patient too."""
    return "clinical_risk" in predictions and bool(predictions["clinical_risk"].notna().all())


def has_risk_groups(predictions: pd.DataFrame) -> bool:
    """Whether the model had a cut-off. A prior that scores without training has none."""
    return bool(predictions.filter(["risk_group"]).isin(["high", "low"]).any(axis=None))


def once_each(predictions: pd.DataFrame) -> pd.DataFrame:
    """Keep each patient's prediction from the first repeat, indexed by patient."""
    ordered = predictions.sort_values("repeat", kind="stable")
    return ordered.drop_duplicates("patient").set_index("patient")


def find_runs(root: Path) -> tuple[list[Run], dict[Path, str]]:
    """Open every run folder at or below ``root``.

    Returns:
        The finished runs, and for each other run folder the reason why it cannot be used.
    """
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Name one that has run folders below it.")
    runs, unusable = [], {}
    for folder, children, files in os.walk(root):
        children[:] = sorted(child for child in children if not child.startswith("."))
        if schema.CONFIG not in files:
            continue
        if schema.MODEL in children:
            children.remove(schema.MODEL)
        if schema.SUMMARY not in files:
            unusable[Path(folder)] = f"it is unfinished, since it has no {schema.SUMMARY}"
            continue
        try:
            runs.append(Run.load(Path(folder)))
        except UserError as error:
            unusable[Path(folder)] = str(error).replace(f"{root}{os.sep}", "")
    return runs, unusable
