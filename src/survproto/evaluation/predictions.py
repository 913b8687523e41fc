"""A fitted model's predictions as the tables of a run folder, and their metrics."""

from functools import partial

import numpy as np
import pandas as pd

from survproto.concordance import harrell_c
from survproto.data.cohort import DAYS_PER_YEAR, Cohort, Outcome
from survproto.data.sites import sites
from survproto.evaluation.metrics import Scores, score
from survproto.models.estimator import Estimator
from survproto.runs.schema import SURVIVAL_COLUMNS

N_CURVE_TIMES = 61


def prediction_tables(
    model: Estimator, cohort: Cohort, longest: float, rows: np.ndarray | None = None
) -> dict[str, pd.DataFrame]:
    """``predictions`` and, if the model is calibrated, ``curves`` up to ``longest`` days.

    ``rows`` is a mask of the patients to score; by default, everyone.
    """
    rows = np.ones(len(cohort), dtype=bool) if rows is None else rows
    hospitals, cohort = sites(cohort), cohort[rows]
    risk = model.predict(cohort)
    table = pd.DataFrame({"patient": cohort.patients, "risk": risk})
    if cohort.outcome:
        table["time"] = cohort.outcome.time
        table["event"] = pd.Series(cohort.outcome.event, dtype="Int8").where(table.time.notna())
    groups = np.where(risk > model.threshold, "high", "low")
    table["risk_group"] = None if np.isnan(model.threshold) else groups
    tables = {"predictions": table}
    if model.calibration:
        years, columns = map(list, zip(*SURVIVAL_COLUMNS.items(), strict=True))
        table[columns] = model.survival(risk, DAYS_PER_YEAR * np.array(years))
        times = np.unique(np.floor(np.linspace(0, longest, N_CURVE_TIMES)).astype(int))
        curves = pd.DataFrame(model.survival(risk, times).round(6), columns=times.astype(str))
        tables["curves"] = pd.concat([table.patient, curves], axis=1)
    if cohort.strata is not None:
        table["stratum"] = cohort.strata
    if model.preprocessor.scalers:
        adjusted = model.preprocessor.covariates.levels
        omics = model.predict(cohort, covariates=False) if adjusted else risk
        table["omics_score"] = model.standardised(omics)
    if cohort.outcome:  # These serve only to judge the model.
        if model.clinical:
            table["clinical_risk"] = model.clinical.predict(cohort)
        if hospitals is not None:
            table["site"] = hospitals.to_numpy()[rows]
    return tables


def score_table(model: Estimator, table: pd.DataFrame, test: Cohort, reference: Outcome) -> Scores:
    """Every metric of the ``test`` patients' rows of ``predictions``. See ``score``."""
    risk, outcome = table["risk"].to_numpy(), test.observed
    curves = partial(model.survival, risk) if model.calibration else None
    scores = score(risk, test, reference, curves)
    if "clinical_risk" in table:
        clinical = table["clinical_risk"].to_numpy()
        scores.add("clinical_c_index", partial(harrell_c, clinical, outcome.time, outcome.event))
    return scores
