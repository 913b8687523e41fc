"""Arranging runs in a table of methods by cohorts, with seeds averaged and sweeps tuned."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from survproto.data.ids import patient_key
from survproto.evaluation.inference.ranking import Concordance, c_index
from survproto.runs.reading import Run
from survproto.runs.settings import deciding_settings

log = logging.getLogger(__name__)
PROPOSED = ("survproto", "pclsurv", "slcgf")
# Runs that differ in these keys get separate rows, and are never tuned over.
_INPUTS = ("dataset.views", "dataset.covariates", "saved_model", "adapted")
# These keys name a run's row, section or column, so they are not settings of a sweep.
_LABELS = {"name", "protocol", "cv"}
_T = TypeVar("_T")
_Settings = dict[str, str]


@dataclass(frozen=True, eq=False)
class Entry:
    """One method on one cohort.

    Attributes:
        name: The experiment.
        inputs: Its views, covariates or saved model, where runs of this experiment differ in them.
        cohort: The data set's name, made unique to one set of patients, outcomes and folds.
        sources: For each ``(repeat, fold)``, the runs that it is read from: one for each seed.
        setting: The swept values, if this is one setting of a sweep.
        chosen: If this is a tuned result, the setting picked for each ``(repeat, fold)``.
    """

    name: str
    inputs: str
    cohort: str
    sources: Mapping[tuple[int, int], Sequence[Run]]
    setting: Mapping[str, str] = field(default_factory=dict)
    chosen: Mapping[tuple[int, int], "Entry"] = field(default_factory=dict)

    @property
    def method(self) -> str:
        """The label of its row."""
        details = [self.inputs, describe(self.setting), "tuned" if self.chosen else ""]
        return f"{self.name} ({'; '.join(filter(None, details))})" if any(details) else self.name

    @property
    def runs(self) -> list[Run]:
        """The runs that it is read from."""
        return list(dict.fromkeys(run for runs in self.sources.values() for run in runs))

    def scores(self, metric: str) -> pd.Series:
        """A column of ``Run.folds``, averaged over seeds; NaN where any seed lacks it."""
        columns = {
            run: run.folds.reindex(columns=[metric])[metric].astype(float) for run in self.runs
        }
        values = {
            fold: np.mean([columns[run][fold] for run in runs])
            for fold, runs in self.sources.items()
        }
        return pd.Series(values, dtype=float)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each fold's test predictions, with a column ``replicate`` that tells runs apart."""
        parts = []
        for replicate, run in enumerate(self.runs):
            folds = [fold for fold, runs in self.sources.items() if run in runs]
            wanted = pd.MultiIndex.from_frame(run.predictions[["repeat", "fold"]]).isin(folds)
            parts.append(run.predictions[wanted].assign(replicate=replicate))
        return pd.concat(parts)

    @cached_property
    def concordance(self) -> Concordance:
        """The mean C-index, in the form that gives paired differences."""
        return comparable_c_index(self.predictions)


@dataclass
class RunGroup:
    """Runs that may stand side by side: one protocol, and all real or all simulated.

    Attributes:
        entries: The cells of the table. A sweep gives its tuned result, or else every setting.
        sweeps: The settings of each sweep.
        duplicates: For each run that was left out, the run with the same settings and seed.
    """

    protocol: str
    labels: tuple[str, ...]
    entries: list[Entry] = field(default_factory=list)
    sweeps: list[list[Entry]] = field(default_factory=list)
    duplicates: dict[Path, Path] = field(default_factory=dict)


def organise(runs: Iterable[Run]) -> list[RunGroup]:
    """Sort runs into groups that may be compared. Held-out runs on real patients come first."""
    studies = []
    kinds = _group(runs, lambda run: (run.labels, run.protocol != "heldout", run.protocol))
    for (labels, _, protocol), members in sorted(kinds.items()):
        study = RunGroup(protocol, labels)
        settings = {run: _settings(run) for run in members}
        if protocol == "external":
            settings = _validation_settings(settings)
        for (name, inputs, cohort), cell in _cells(settings).items():
            _add(study, name, inputs, cohort, {run: settings[run] for run in cell})
        studies.append(study)
    return studies


def comparable_c_index(predictions: pd.DataFrame) -> Concordance:
    """The mean C-index, which can be paired with that of a run that spells the ids otherwise."""
    keys = {patient: patient_key(patient) for patient in predictions["patient"].unique()}
    return c_index(predictions.assign(patient=predictions["patient"].map(keys)))


def describe(setting: Mapping[str, str]) -> str:
    """Write a setting as ``key=value, ...``."""
    return ", ".join(f"{key}={value}" for key, value in setting.items())


def _cells(runs: Mapping[Run, _Settings]) -> dict[tuple[str, str, str], list[Run]]:
    """Group runs by experiment, inputs and cohort, with the proposed methods first."""
    cohorts = {}
    for dataset, members in _group(runs, lambda run: run.dataset).items():
        splits = _group(members, lambda run: run.results["fingerprint"]["folds"])
        if len(splits) > 1:
            log.warning(
                "Runs on %s score different patients or folds, so they stand in separate columns "
                "and are not paired. Give all the same cv settings and dataset.complete.",
                dataset,
            )
        for digest, same in splits.items():
            label = dataset if len(splits) == 1 else f"{dataset} (folds {digest[:6]})"
            cohorts.update(dict.fromkeys(same, label))
    covariates = {run: runs[run].get("dataset.covariates", "none") for run in runs}
    cells = {}
    for name, members in _group(runs, lambda run: run.name).items():
        inputs = _differences(
            [{key: runs[run].get(key, "default") for key in _INPUTS} for run in members]
        )
        for run, differing in zip(members, inputs, strict=True):
            if covariates[run] != "none" and len(set(covariates.values())) > 1:
                differing["covariates"] = covariates[run]  # Covariates are an advantage, so say so.
            cells[run] = (name, describe(differing), cohorts[run])
    ordered = sorted(
        runs, key=lambda run: ([run.name.split("_")[0] != p for p in PROPOSED], cells[run])
    )
    return _group(ordered, cells.__getitem__)


def _add(
    study: RunGroup, name: str, inputs: str, cohort: str, runs: Mapping[Run, _Settings]
) -> None:
    """Add one cell's runs to the study, as a plain result or as a sweep."""
    swept = [{k: v for k, v in runs[run].items() if k not in _INPUTS} for run in runs]
    setting_of = dict(zip(runs, _differences(swept), strict=True))
    settings = []
    for same in _group(runs, lambda run: describe(setting_of[run])).values():
        replicates = []
        for _, copies in sorted(_group(same, lambda run: run.config.get("seed") or 0).items()):
            kept = max(copies, key=_has_inner_scores)
            replicates.append(kept)
            study.duplicates.update({run.path: kept.path for run in copies if run is not kept})
        sources = dict.fromkeys(same[0].folds.index, replicates)
        settings.append(Entry(name, inputs, cohort, sources, setting_of[same[0]]))
    settings.sort(key=lambda entry: [natural_order(value) for value in entry.setting.values()])
    if len(settings) > 1:
        study.sweeps.append(settings)
    tunable = len(settings) > 1 and all(_has_inner_scores(r) for s in settings for r in s.runs)
    study.entries.extend([_tune(settings)] if tunable else settings)


def _tune(settings: list[Entry]) -> Entry:
    """Pick each fold's setting by its inner score, or the first of a tie."""
    inner = pd.concat([entry.scores("inner_c_index") for entry in settings], axis=1)
    best = inner.fillna(-np.inf).to_numpy().argmax(axis=1)
    chosen = {fold: settings[index] for fold, index in zip(inner.index, best, strict=True)}
    sources = {fold: entry.sources[fold] for fold, entry in chosen.items()}
    return Entry(settings[0].name, settings[0].inputs, settings[0].cohort, sources, chosen=chosen)


def natural_order(value: str) -> tuple[float, str]:
    """A key that sorts numbers by size, before any other text."""
    try:
        return float(value), value
    except ValueError:
        return np.inf, value


def _has_inner_scores(run: Run) -> bool:
    return "inner_c_index" in run.folds and bool(run.folds["inner_c_index"].notna().any())


def _settings(run: Run) -> dict[str, str]:
    """Everything that can change the model, as text: settings by dotted key, and plugin code."""
    config = {
        key: value for key, value in deciding_settings(run.config).items() if key not in _LABELS
    }
    values = pd.json_normalize(config).to_dict("records")[0] | {"plugin code": run.plugin_code}
    settings = {}
    for key, value in values.items():
        if isinstance(value, list):
            items = sorted(map(str, value)) if key in _INPUTS else map(str, value)
            value = "+".join(items) or "none"
        if value is not None and key.rsplit(".")[-1] not in {"seed", "device"}:
            settings[key] = str(value).rsplit(".")[-1] if key.endswith("_target_") else str(value)
    return settings


def _validation_settings(runs: Mapping[Run, _Settings]) -> dict[Run, _Settings]:
    """Give all validations of one trained model the same settings, however each cohort was read.

    Views and adaptation make separate rows only for a model that scored one cohort in both ways.
    """
    models = _group(runs, lambda run: run.trained_model[1])
    paths = [members[0].trained_model[0] for members in models.values()]
    settings = {}
    for path, (digest, members) in zip(paths, models.items(), strict=True):
        name = path if paths.count(path) == 1 else f"{path} {digest[:6]}"
        ways = {
            run: {
                "dataset.views": runs[run].get("dataset.views", "default"),
                "adapted": "yes" if run.facts("model", "adapted") else "no",
            }
            for run in members
        }
        repeats = _group(members, lambda r: (r.results["fingerprint"]["folds"], r.uses_covariates))
        varied = {
            key
            for same in repeats.values()
            for run in same
            for key, _ in ways[run].items() - ways[same[0]].items()
        }
        for run in members:
            covariates = "the model's" if run.uses_covariates else "none"
            settings[run] = {"saved_model": name, "dataset.covariates": covariates}
            settings[run] |= {key: ways[run][key] for key in varied}
    return settings


def _differences(settings: list[dict[str, str]]) -> list[dict[str, str]]:
    """Keep only the keys that tell the settings apart, each under its shortest clear name.

    Swapping a plugin changes all of its keys at once, so its class is shown in place of them.
    """
    table = pd.DataFrame(settings, dtype=object).fillna("none")
    varying = [key for key in table if table[key].nunique() > 1]
    keys: list[str] = []
    n_distinct = 1
    for key in sorted(varying, key=lambda key: not key.endswith("_target_")):
        if (n := len(table[[*keys, key]].drop_duplicates())) > n_distinct:
            keys, n_distinct = [*keys, key], n
    names = [_shortest(key.removesuffix("._target_"), table.columns) for key in keys]
    return [dict(zip(names, row, strict=True)) for row in table[keys].to_numpy()]


def _shortest(key: str, keys: Iterable[str]) -> str:
    """The shortest ending of a dotted key that no other key has."""
    parts, others = key.split("."), [f".{other}" for other in keys if other != key]
    endings = (".".join(parts[start:]) for start in reversed(range(len(parts))))
    return next((e for e in endings if not any(o.endswith(f".{e}") for o in others)), key)


def _group(items: Iterable[_T], key: Callable[[_T], Hashable]) -> dict[Any, list[_T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
