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
from survproto.errors import UnsavableModelError, UserError
from survproto.evaluation.annotations import with_used_annotations
from survproto.evaluation.cross_validation import CrossValidation
from survproto.evaluation.parallel import run_jobs, with_threads
from survproto.evaluation.results import FoldResult, Results
from survproto.evaluation.tracking import Tracker, WandbSettings, metrics_row
from survproto.findings.associations import Features
from survproto.findings.final import conclude, fold_tables, keep_findings
from survproto.findings.subtypes import SubtypeSettings, add_subtypes
from survproto.models.context import FitContext
from survproto.models.estimator import Estimator
from survproto.models.store import Provenance, save_model
from survproto.runs import schema
from survproto.runs.claiming import claim, keep_apart
from survproto.runs.reading import Run
from survproto.runs.settings import deciding_settings
from survproto.runs.writing import is_finished, write_config
from survproto.signatures import check_type
from survproto.storage import atomic, discard, read_json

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
    "subtypes": dict | None,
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
        self.subtypes = subtype_settings(config)
        self.cohort, twins = separate_twins(cohort or build(config["dataset"]))
        self.estimator.opened_prior = prior = self.estimator.prior_for(self.cohort)
        if prior:
            fact = Fact(
                "prior",
                "cancers",
                f"{Path(str(self.estimator.prior)).name}, with {prior.describe()}",
            )
            self.cohort = replace(self.cohort, account=(*self.cohort.account, fact))
        self.first_copies = first_copies(self.cohort, twins)
        self.distinct = self.cohort[self.first_copies]
        self.gene_sets = None
        if config["gene_sets"] is not None:
            from survproto.findings import pathways  # SciPy's statistics are slow to import.

            self.gene_sets = pathways.read_gene_sets(config["gene_sets"])
            pathways.require_overlap(
                self.gene_sets, (v.features for v in self.cohort.views.values())
            )
        self.folds = self.validation.split(self.cohort, twins)
        self.fingerprint = self.cohort.fingerprint()
        # Workers are forked later, and would hang if this process had started OpenMP's threads.
        self.n_gpus = with_threads(partial(self.estimator.prepare, self.cohort), 1)
        self.explain = bool(folder and (config["report"] or self.gene_sets))
        wanted = config["save_model"] or config["report"] or self.estimator.needs_final_fit
        self.fits_all = bool(folder and wanted and config["protocol"] == "heldout")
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
                self._add_model(folder)
            discard(folder / schema.FINISHED_FOLDS)
            discard(folder / schema.FINAL_FIT)
            tested = self._test_gene_sets(folder)
            if config["report"] and (tested or not (folder / schema.REPORT).exists()):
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
        final = self.folder / schema.FINAL_FIT if self.folder and self.fits_all else None
        if final and not final.exists():
            jobs.append(partial(self._keep_final_fit, final))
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
        gathered = Results.gather(
            done,
            with_used_annotations(self.cohort, config),
            experiment=config["name"],
            protocol=config["protocol"],
            fingerprint=self.fingerprint,
            seconds=time.perf_counter() - started,
        )
        if not self.folder:
            return gathered
        tables, found = conclude(self.folder / schema.FINAL_FIT, gathered.tables, self.folder)
        return Results(tables, gathered.summary | found)

    def _run_fold(self, fold: Fold) -> FoldResult:
        live = self.tracker and self.tracker.live and self.tracker.open(fold.repeat, fold.fold)
        with live or nullcontext() as log_row:
            context = FitContext(f"repeat-{fold.repeat}-fold-{fold.fold}", self.folder, log_row)
            estimator = replace(self.estimator, context=context)
            subtypes = self.subtypes if fold.repeat == 0 else None
            findings = partial(fold_tables, cohort=self.cohort, train=fold.train, subtypes=subtypes)
            result = self.validation.run(
                estimator, self.cohort, fold, self.explain, findings if self.fits_all else None
            )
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

    def _fit_all(self) -> Estimator:
        return replace(self.estimator, context=FitContext("final", self.folder)).fit(self.distinct)

    def _keep_final_fit(self, path: Path) -> None:
        """Fit on all patients, for the cohort's findings and for scoring new patients."""
        model = self._fit_all()
        with atomic(path) as kept:
            keep_findings(model, self.cohort, self.first_copies, self.subtypes, kept)
            if self.config["save_model"]:
                self._save(model, kept)

    def _add_model(self, folder: Path) -> None:
        """Give a finished run the model that it did not save, with the run's number of subtypes."""
        model = self._fit_all()
        found = read_json(folder / schema.SUMMARY).get("subtypes")
        if self.subtypes:
            add_subtypes(model, self.distinct, self.subtypes, found and found["k"])
        self._save(model, folder)

    def _save(self, model: Estimator, folder: Path) -> None:
        provenance = Provenance.of(self.config, self.cohort, model.used_prior)
        try:
            save_model(model, provenance, folder / schema.MODEL)
        except UnsavableModelError as error:
            log.warning("No model was saved. %s", error)

    def _test_gene_sets(self, folder: Path) -> bool:
        """Write ``pathways.csv`` if gene sets are given. A failure costs the run nothing else."""
        if not self.gene_sets:
            return False
        from survproto.findings.pathways import write_pathways

        measured = self.estimator.preprocessing.fit(self.distinct)[0]
        features = Features.of(measured, self.distinct)
        try:
            write_pathways(folder, self.gene_sets, features, self.estimator.seed)
        except UserError as error:
            log.warning("No gene set was tested. %s", error)
        return True


def subtype_settings(config: Config) -> SubtypeSettings | None:
    """The config's ``subtypes``, checked; ``None`` if none are wanted."""
    return config["subtypes"] and build_as(SubtypeSettings, config["subtypes"], "subtypes")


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
