"""The report of one run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from survproto.evaluation.factors import Analysis
from survproto.report.document import Block, Section, TableBlock, publish
from survproto.report.sections import accuracy, interpretation, prognosis
from survproto.report.text import count
from survproto.runs.reading import Run, once_each


def write_report(run: Path, analysis: Mapping[str, Any] | None = None) -> Path:
    """Write ``report.html``, ``figures/*.svg`` and ``tables/*.csv`` into a finished run's folder.

    Args:
        run: The run folder.
        analysis: The clinical factors and treatments, as in ``conf/analysis``. By default, those
            of the run's ``config.yaml``.

    Returns:
        The page's path.
    """
    loaded = Run.load(run)
    plan = Analysis.parse((loaded.config.get("analysis") or {}) if analysis is None else analysis)
    patients = once_each(loaded.predictions)
    table = loaded.table("annotations")
    annotations = (pd.DataFrame() if table is None else table.set_index("patient")).reindex(
        patients.index
    )
    uses_covariates = bool((loaded.config.get("dataset") or {}).get("covariates"))
    intervals = accuracy.intervals(loaded)
    sections = {
        "Data": _data(loaded, patients),
        "Discrimination": accuracy.discrimination(loaded, intervals),
        "Calibration": accuracy.calibration(loaded, patients),
        "Risk groups": prognosis.groups(patients),
        "Cox models": prognosis.cox_models(patients, annotations, plan.factors, uses_covariates),
        "Treatment": prognosis.treatments(patients, annotations, plan.treatments),
        "What drives the risk": interpretation.drivers(loaded),
        "Codes and prototypes": interpretation.codes(loaded, patients),
        "Training": interpretation.training(loaded),
    }
    return publish(
        run,
        f"{loaded.name} on {loaded.dataset}",
        accuracy.verdict(loaded, intervals),
        [Section(title, blocks, loaded.labels) for title, blocks in sections.items()],
        labels=loaded.labels,
    )


def _data(run: Run, patients: pd.DataFrame) -> Iterator[Block]:
    scored = f"{count(len(patients), 'patient')} with {count(patients['event'].sum(), 'event')}"
    n_repeats, n_folds = (run.folds.index.unique(level).size for level in ("repeat", "fold"))
    if run.protocol == "external":
        everyone = run.table("predictions")
        n_left_out = 0 if everyone is None else len(everyone) - len(patients)
        yield (
            f"A saved model was validated on {scored}. Left out, because the model was trained "
            f"on them or they have no outcome: {count(n_left_out, 'patient')}."
        )
    else:
        yield f"{scored} were scored in {count(n_repeats, 'repeat')} of {count(n_folds, 'fold')}."
    if n_repeats > 1:
        yield "Curves and Cox tables count each patient once, with the first repeat's prediction."
    if (account := run.table("account")) is not None:
        facts = account["fact"] + ": " + account["value"].fillna("").astype(str)
        shown = facts.groupby(account["subject"], sort=False).agg(" · ".join).reset_index()
        shown.columns = ["Subject", "Facts"]
        yield TableBlock("account", "What was read, matched and dropped.", account, shown)
