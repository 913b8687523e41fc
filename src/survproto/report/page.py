"""The report of one run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from survproto.evaluation.inference.factors import Analysis
from survproto.evaluation.inference.summary import infer
from survproto.report.document import Section, publish
from survproto.report.endpoint import endpoint
from survproto.report.sections import accuracy, interpretation, prognosis
from survproto.report.sections.data import data
from survproto.report.sections.finding import finding
from survproto.report.sections.treatment import treatments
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
    outcome = endpoint(loaded)
    sections = {
        "Discrimination": accuracy.discrimination(loaded),
        "Calibration": accuracy.calibration(loaded, patients, outcome),
        "Risk groups": prognosis.groups(patients, outcome),
        "Cox models": prognosis.cox_models(
            patients, annotations, plan.factors, loaded.uses_covariates
        ),
        "Treatment": treatments(patients, annotations, plan.treatments, outcome),
        "What drives the risk": interpretation.drivers(loaded),
        "Codes and prototypes": interpretation.codes(loaded, patients, outcome),
        "Training": interpretation.training(loaded),
        "Data": data(loaded, patients),
    }
    return publish(
        run,
        f"{loaded.name} on {loaded.dataset}",
        finding(loaded, infer(loaded.predictions)),
        [Section(title, blocks, loaded.labels) for title, blocks in sections.items()],
        labels=loaded.labels,
    )
