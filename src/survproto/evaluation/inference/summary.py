"""The ``inference`` entry of ``metrics.json``: a run's main estimates, intervals and p-values."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference import hazards, ranking
from survproto.runs.reading import has_clinical_model, has_risk_groups, once_each

Scorer = Callable[[pd.DataFrame, str], ranking.Concordance]
Inference = dict[str, dict[str, Any]]


def infer(predictions: pd.DataFrame) -> Inference:
    """Make every estimate that the columns of ``predictions.csv`` allow, as JSON values.

    Returns:
        ``c_index``; ``risk_groups`` where the model has a cut-off; ``c_index_within`` for joined
        cohorts; ``c_index_within_sites`` where hospitals are known; ``added_value`` where there is
        a clinical-only model; and ``omics_score`` where the model has one. A number that is
        undefined is ``None``.
    """
    scorers = c_indices(predictions)
    scores = {name: scorer(predictions, "risk") for name, scorer in scorers.items()}
    found: Inference = {name: score.interval()._asdict() for name, score in scores.items()}
    patients = once_each(predictions)
    if has_risk_groups(patients):
        found["risk_groups"] = hazards.compare_risk_groups(patients)._asdict()
    if has_clinical_model(predictions):
        # Telling joined cohorts apart is nothing that the omics should get credit for.
        name = "c_index_within" if "c_index_within" in scores else "c_index"
        gain = scores[name] - scorers[name](predictions, "clinical_risk")
        found["added_value"] = gain.interval()._asdict() | {"p": gain.p}
    if "omics_score" in predictions:
        found["omics_score"] = _omics_score(patients)
    return {name: _as_json(entry) for name, entry in found.items()}


def c_indices(predictions: pd.DataFrame) -> dict[str, Scorer]:
    """The kinds of C-index that apply to these predictions, by their name in ``inference``."""
    scorers: dict[str, Scorer] = {"c_index": ranking.c_index}
    if "stratum" in predictions:
        scorers["c_index_within"] = ranking.c_index_within_cohorts
    if "site" in predictions and predictions["site"].notna().any():
        scorers["c_index_within_sites"] = ranking.c_index_within_sites
    return scorers


def _omics_score(patients: pd.DataFrame) -> dict[str, Any]:
    adjusters = hazards.clinical_model(patients)
    try:
        row = hazards.omics_effect(patients, adjusters).iloc[0]
        ratio = hazards.HazardRatio(*row[list(hazards.HazardRatio._fields)])
    except UndefinedMetricError:
        ratio = hazards.HazardRatio()
    return ratio._asdict() | {"adjusted": not adjusters.empty}


def _as_json(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: None if np.isnan(x) else np.asarray(x).item() for key, x in entry.items()}
