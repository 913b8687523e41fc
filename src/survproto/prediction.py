"""Opening a saved model, and scoring new patients with it into a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from survproto.config import build, build_untrusted
from survproto.errors import UserError
from survproto.evaluation.external import score_new_patients
from survproto.evaluation.results import Results
from survproto.models.estimator import Estimator
from survproto.models.store import Provenance, read_model
from survproto.runs.claiming import claim, keep_apart
from survproto.runs.writing import write_config, write_tables
from survproto.storage import read_json
from survproto.workflows import Config, write_report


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
        "scoring": True,
    }


def predict(config: Config, folder: Path) -> tuple[dict[str, pd.DataFrame], Results | None]:
    """Score the config's data set with its saved model, into a folder."""
    if not config["saved_model"]:
        raise UserError("Name the model to score with: add model=RUN/model")
    path = Path(config["saved_model"]).expanduser()
    model, provenance = load_model(path, config["allow"])
    dataset = provenance.complete(config["dataset"])
    cohort = build(dataset, **needs_of(model))
    keep_apart(folder, dataset.get("path"))
    tables, validation = score_new_patients(model, provenance, cohort, config)
    identity = {"data": cohort.fingerprint(), "model": read_json(path / "model.json")["sha256"]}
    with claim(folder, identity):
        record = {
            "name": provenance.experiment,
            "protocol": "external",
            **config,
            "dataset": dataset,
        }
        write_config(record, folder)
        if validation is None:
            write_tables(tables, folder)
        else:
            validation.write(folder)
            if config["report"]:
                write_report(folder, config)
    return tables, validation
