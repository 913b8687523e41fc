"""Training from a config to a run folder: what the command line does, as plain calls."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from survproto.config import build, build_as, digest, plugin_sources
from survproto.data.cohort import Cohort, Fact
from survproto.data.folds import Fold, first_copies
from survproto.data.twins import separate_twins
from survproto.errors import UnsavableModelError
from survproto.evaluation.annotations import with_used_annotations
from survproto.evaluation.cross_validation import CrossValidation
from survproto.evaluation.parallel import run_jobs, with_threads
from survproto.evaluation.results import FoldResult, Results
from survproto.evaluation.tracking import Tracker, WandbSettings, metrics_row
from survproto.models.context import FitContext
from survproto.models.estimator import Estimator
from survproto.models.store import Provenance, save_model
from survproto.runs import schema
from survproto.runs.claiming import claim, keep_apart
from survproto.runs.reading import Run
from survproto.runs.settings import deciding_settings
from survproto.runs.writing import is_finished, write_config
from survproto.signatures import check_type
from survproto.storage import discard, read_json

log = logging.getLogger(__name__)
Config = Mapping[str, Any]
Progress = Callable[[int, int], None]
_TOP_LEVEL_TYPES = {
    "name": str,
    "protocol": str,
    "seed": NonNegativeInt,
    "threads": PositiveInt,
    "workers": PositiveInt | None,
    "report": bool,
    "save_model": bool,
    "cv": dict,
    "wandb": dict,
}


def train(
    config: Config, folder: Path, cohort: Cohort | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """Cross-validate into a run folder, going on from wherever the same run stopped.

    Args:
        config: The result of ``survproto.config.compose``.
        folder: The run folder.
        cohort: The patients, in place of the config's data set.
        progress: Is told how many fits are done, and of how many.

    Returns:
        The content of ``metrics.json``.
    """
    return Experiment(config, cohort, folder).run(progress)


class Experiment:
    """A model, a cohort and its folds, checked before anything is trained or written.

    Args:
        config: The result of ``survproto.config.compose``.
        cohort: The patients, in place of the config's data set.
        folder: The run folder. Without one, nothing is written or logged.
    """

    def __init__(
        self, config: Config, cohort: Cohort | None = None, folder: Path | None = None
    ) -> None:
        for key, kind in _TOP_LEVEL_TYPES.items():
            check_type(kind, config[key], key)
        self.config, self.folder = config, folder
        wandb = build_as(WandbSettings, config["wandb"], "wandb")
        cv = {**config["cv"], "protocol": config["protocol"]}
        self.validation: CrossValidation = build_as(CrossValidation, cv, "cv")
        self.estimator: Estimator = build(config["model"])
        self.cohort, twins = separate_twins(cohort or build(config["dataset"]))
        self.estimator.opened_prior = prior = self.estimator.prior_for(self.cohort)
        if prior:
            fact = Fact(
                "prior",
                "cancers",
                f"{Path(str(self.estimator.prior)).name}, with {prior.describe()}",
            )
            self.cohort = replace(self.cohort, account=(*self.cohort.account, fact))
        self.distinct = self.cohort[first_copies(self.cohort, twins)]
        self.folds = self.validation.split(self.cohort, twins)
        self.fingerprint = self.cohort.fingerprint()
        # Workers are forked later, and would hang if this process had started OpenMP's threads.
        self.n_gpus = with_threads(partial(self.estimator.prepare, self.cohort), 1)
        self.explain = bool(folder and config["report"])
        self.tracker = folder and Tracker(
            wandb, deciding_settings(config), self.cohort.name, folder
        )

    def run(self, progress: Progress | None = None) -> dict[str, Any]:
        """Make whatever the run folder still lacks, and return its ``metrics.json``."""
        config, folder, tracker = self.config, self.folder, self.tracker
        assert folder and tracker
        keep_apart(folder, config["dataset"].get("path"))
        tracker.log_in()
        identity = {
            "data": self.fingerprint,
            "clinical data": digest(self.cohort.annotations.to_csv()),
            "folds": digest(pd.DataFrame(self.cohort.folds).to_csv()),
            "plugin code": digest(plugin_sources(tracker.config["model"])),
        }
        if self.estimator.opened_prior:
            identity["prior file"] = self.estimator.opened_prior.digest
        with claim(folder, identity | deciding_settings(config)):
            if not is_finished(folder):
                write_config(config, folder)
                self.evaluate(progress).write(folder)
            elif self._lacks_model(folder):
                self._save_final_model(folder)
            discard(folder / schema.FINISHED_FOLDS)
            if config["report"] and not (folder / schema.REPORT).exists():
                write_report(folder, config)
            if any(tracker.lacks(fold.repeat, fold.fold) for fold in self.folds):
                _log_missed_folds(tracker, Run.load(folder))
            return read_json(folder / schema.SUMMARY)

    def evaluate(self, progress: Progress | None = None) -> Results:
        """Run the folds that are not finished yet, and the final fit beside them."""
        config, started = self.config, time.perf_counter()
        if self.explain:
            import_module("survproto.evaluation.attribution")  # Forked workers then inherit it.
        done: list[FoldResult] = []
        jobs: list[Callable[[], FoldResult | None]] = []
        if self.folder and self._lacks_model(self.folder):
            jobs.append(partial(self._save_final_model, self.folder))
        for fold in self.folds:
            if (kept := self._kept(fold)) and kept.exists():
                done.append(FoldResult.load(kept))
            else:
                jobs.append(partial(self._run_fold, fold))

        show = progress or (lambda n_done, n_all: None)
        show(0, len(jobs))
        with closing(run_jobs(jobs, config["workers"], config["threads"], self.n_gpus)) as results:
            for n_done, result in enumerate(results, start=1):
                show(n_done, len(jobs))
                if result:
                    done.append(result)
                    if self.tracker:
                        _log(
                            self.tracker, result.facts, result.tables.get("history"), result.metrics
                        )
        return Results.gather(
            done,
            with_used_annotations(self.cohort, config),
            experiment=config["name"],
            protocol=config["protocol"],
            fingerprint=self.fingerprint,
            seconds=time.perf_counter() - started,
        )

    def _run_fold(self, fold: Fold) -> FoldResult:
        live = self.tracker and self.tracker.live and self.tracker.open(fold.repeat, fold.fold)
        with live or nullcontext() as log_row:
            context = FitContext(f"repeat-{fold.repeat}-fold-{fold.fold}", self.folder, log_row)
            estimator = replace(self.estimator, context=context)
            result = self.validation.run(estimator, self.cohort, fold, self.explain)
            if kept := self._kept(fold):
                result.save(kept)
            if log_row:
                log_row(metrics_row(result.metrics))
        return result

    def _kept(self, fold: Fold) -> Path | None:
        """Where the fold's result is kept until the whole run has finished."""
        return self.folder and self.folder / schema.FINISHED_FOLDS / f"{fold.repeat}-{fold.fold}"

    def _lacks_model(self, folder: Path) -> bool:
        wanted = self.config["save_model"] and self.config["protocol"] == "heldout"
        return wanted and not (folder / schema.MODEL).exists()

    def _save_final_model(self, folder: Path) -> None:
        """Fit on all patients, for scoring new ones."""
        model = replace(self.estimator, context=FitContext("final", folder)).fit(self.distinct)
        try:
            save_model(
                model,
                Provenance.of(self.config, self.cohort, model.used_prior),
                folder / schema.MODEL,
            )
        except UnsavableModelError as error:
            log.warning("No model was saved. %s With save_model=false this fit is skipped.", error)


def write_report(folder: Path, config: Config) -> None:
    """Write the report of a finished run, with the config's clinical analysis."""
    # Matplotlib and statsmodels take a second to import, which runs without a report are spared.
    import_module("survproto.report.page").write_report(folder, config["analysis"])


def _log(tracker: Tracker, facts: Config, history: pd.DataFrame | None, metrics: Config) -> None:
    repeat, fold, rows = facts["repeat"], facts["fold"], []
    if history is not None:
        own = history[(history["repeat"] == repeat) & (history["fold"] == fold)]
        rows = own.drop(columns=["repeat", "fold"]).to_dict("records")
    tracker.replay(repeat, fold, rows, metrics)


def _log_missed_folds(tracker: Tracker, run: Run) -> None:
    history = run.table("history")
    for position, facts in enumerate(run.results["folds"]):
        metrics = {name: m["folds"][position] for name, m in run.results["metrics"].items()}
        _log(tracker, facts, history, metrics)
