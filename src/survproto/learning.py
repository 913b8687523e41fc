"""What more patients would bring: the ``learning_curve`` command."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd

from survproto.errors import UserError
from survproto.evaluation.learning_curve import curve_jobs, summarise_curve
from survproto.evaluation.parallel import run_jobs
from survproto.report.learning_curve import write_learning_curve
from survproto.runs.claiming import claim, keep_apart
from survproto.runs.settings import deciding_settings
from survproto.workflows import Config, Experiment


def learning_curve(config: Config, folder: Path) -> pd.DataFrame:
    """Cross-validate with growing training sets, with and without the prior, and write the page."""
    if config["protocol"] != "heldout":
        raise UserError("A learning curve is always held out. Leave out protocol=.")
    keep_apart(folder, config["dataset"].get("path"))
    experiment = Experiment(config)
    model, cohort = experiment.estimator, experiment.cohort
    models = {"Without a prior": replace(model, prior=None, opened_prior=None)}
    if model.opened_prior:
        models["With the prior"] = model
    jobs = curve_jobs(models, cohort, experiment.folds)
    identity = {"command": "learning_curve", "data": experiment.fingerprint}
    with claim(folder, identity | deciding_settings(config)):
        with closing(
            run_jobs(jobs, config["workers"], config["threads"], experiment.n_gpus)
        ) as done:
            table = summarise_curve(pd.concat(done, ignore_index=True))
        title = f"{config['name']} on {cohort.name}"
        write_learning_curve(table, folder, title, ["simulated"] * cohort.simulated)
    return table
