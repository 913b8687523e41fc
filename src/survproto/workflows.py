"""Training and prediction from a config to a folder: what the command line does, as plain calls."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from survproto.config import build, build_as, build_untrusted, digest, plugin_sources
from survproto.data.cohort import Cohort
from survproto.errors import UserError
from survproto.evaluation.cross_validation import CrossValidation
from survproto.evaluation.external import score_new_patients
from survproto.evaluation.parallel import run_jobs
from survproto.evaluation.results import FoldResult, Results
from survproto.evaluation.tracking import Tracker
from survproto.models.estimator import Estimator
from survproto.models.store import Provenance, read_model, save_model
from survproto.runs import schema
from survproto.runs.claiming import claim
from survproto.runs.settings import deciding_settings
from survproto.runs.writing import is_finished, write_config, write_tables
from survproto.signatures import check_type
from survproto.storage import discard, read_json

Config = Mapping[str, Any]
Progress = Callable[[int, int], None]
_RUN_SETTINGS = {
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
_ENDPOINT = ("time_column", "event_column")


def train(
    config: Config, folder: Path, cohort: Cohort | None = None, progress: Progress | None = None
) -> dict[str, Any]:
    """Cross-validate into a run folder, going on from wherever the same run stopped.

    Args:
        config: From ``survproto.config.compose``.
        folder: The run folder.
        cohort: The patients, in place of the config's data set.
        progress: Told how many fits are done, and of how many.

    Returns:
        The content of ``metrics.json``.
    """
    experiment = Experiment(config, cohort)
    _keep_apart(folder, config["dataset"])
    identity = {
        "data": experiment.fingerprint,
        "clinical data": digest(experiment.cohort.annotations.to_csv()),
        "folds": digest(pd.DataFrame(experiment.cohort.folds).to_csv()),
        "plugin code": digest(plugin_sources(config["model"])),
    }
    with claim(folder, identity | deciding_settings(config)):
        if not is_finished(folder):
            write_config(config, folder)
            experiment.evaluate(folder, progress).write(folder)
        elif experiment.lacks_model(folder):
            experiment.save_final_model(folder)
        discard(folder / schema.FINISHED_FOLDS)
        if config["report"] and not (folder / schema.REPORT).exists():
            _write_report(folder, config)
        return read_json(folder / schema.SUMMARY)


class Experiment:
    """An experiment on a cohort, checked before anything is trained or written."""

    def __init__(self, config: Config, cohort: Cohort | None = None) -> None:
        for key, kind in _RUN_SETTINGS.items():
            check_type(kind, config[key], key)
        self.config = config
        self.tracker: Tracker = build_as(Tracker, config["wandb"], "wandb")
        cv = {**config["cv"], "protocol": config["protocol"]}
        self.validation: CrossValidation = build_as(CrossValidation, cv, "cv")
        self.estimator: Estimator = build(config["model"])
        self.cohort: Cohort = cohort or build(config["dataset"])
        self.fingerprint = self.cohort.fingerprint()
        self.n_gpus = self.estimator.prepare(self.cohort)

    def evaluate(self, folder: Path | None = None, progress: Progress | None = None) -> Results:
        """Run the folds. A ``folder`` keeps each as it ends, the W&B logs and the model."""
        config = self.config
        folds = self.validation.jobs(self.estimator, self.cohort, bool(folder and config["report"]))
        started = time.perf_counter()
        done: list[FoldResult] = []
        jobs: list[Callable[[], FoldResult | None]] = []
        for (repeat, fold), job in folds.items():
            kept = folder and folder / schema.FINISHED_FOLDS / f"{repeat}-{fold}"
            if kept and kept.exists():
                done.append(FoldResult.load(kept))
            else:
                jobs.append(partial(_run_and_keep, job, kept))
        if folder and self.lacks_model(folder):
            jobs.insert(0, partial(self.save_final_model, folder))

        show = progress or (lambda n_done, n_all: None)
        show(0, len(jobs))
        with closing(run_jobs(jobs, config["workers"], config["threads"], self.n_gpus)) as results:
            for n_done, result in enumerate(results, start=1):
                show(n_done, len(jobs))
                if result:
                    done.append(result)
                    if folder:
                        self.tracker.log(
                            result, deciding_settings(config), self.cohort.name, folder
                        )
        return Results.gather(
            done,
            self.cohort,
            experiment=config["name"],
            protocol=config["protocol"],
            fingerprint=self.fingerprint,
            seconds=time.perf_counter() - started,
        )

    def lacks_model(self, folder: Path) -> bool:
        """Whether the run should save a model, and has not yet."""
        wanted = self.config["save_model"] and self.config["protocol"] == "heldout"
        return wanted and not (folder / schema.MODEL).exists()

    def save_final_model(self, folder: Path) -> None:
        """Fit on all patients, for scoring new ones."""
        model = replace(self.estimator).fit(self.cohort)
        save_model(model, Provenance.of(self.config, self.cohort), folder / schema.MODEL)


def load_model(path: Path, allow: Sequence[str] = ()) -> tuple[Estimator, Provenance]:
    """Open a model folder. ``allow`` names the packages, beyond ours, whose plugins it may use."""
    provenance, state = read_model(path.expanduser())
    estimator = build_untrusted(provenance.settings, allow)
    try:
        return estimator.restore(state), provenance
    except (KeyError, TypeError, RuntimeError) as error:
        raise UserError(f"The weights in {path} do not fit its settings: {error}") from error


def needs_of(model: Estimator) -> dict[str, Any]:
    """The arguments that make a reader give what a fitted model takes, and drop no patient."""
    return {
        "features": {view: scaler.features for view, scaler in model.preprocessor.scalers.items()},
        "covariates": model.preprocessor.covariates.levels,
        "complete": False,
    }


def predict(config: Config, folder: Path) -> tuple[dict[str, pd.DataFrame], Results | None]:
    """Score the config's data set with its saved model, into a folder."""
    if not config["saved_model"]:
        raise UserError("Name the model to score with: add model=RUN/model")
    path = Path(config["saved_model"]).expanduser()
    model, provenance = load_model(path, config["allow"])
    dataset = dict(config["dataset"])
    if not any(dataset.get(key, True) for key in _ENDPOINT):  # validate on what it was trained on
        dataset |= {key: provenance.outcome_format.get(key) for key in _ENDPOINT}
    cohort = build(dataset, **needs_of(model))
    _keep_apart(folder, dataset)
    tables, validation = score_new_patients(model, provenance, cohort)
    identity = {"data": cohort.fingerprint(), "model": read_json(path / "model.json")["sha256"]}
    with claim(folder, identity):
        record = {"name": provenance.experiment, "protocol": "external", **config}
        write_config(record, folder)
        if validation is None:
            write_tables(tables, folder)
        else:
            validation.write(folder)
            if config["report"]:
                _write_report(folder, config)
    return tables, validation


def _keep_apart(folder: Path, dataset: Config) -> None:
    if (
        dataset.get("path")
        and Path(str(dataset["path"])).expanduser().resolve() == folder.resolve()
    ):
        raise UserError(f"Results in {folder} would be read as its data. Choose another folder.")


def _run_and_keep(job: Callable[[], FoldResult], path: Path | None) -> FoldResult:
    result = job()
    if path:
        result.save(path)
    return result


def _write_report(folder: Path, config: Config) -> None:
    from survproto.report.page import write_report  # Matplotlib and statsmodels load slowly

    write_report(folder, config["analysis"])
