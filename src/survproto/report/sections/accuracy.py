"""How well a run ranks patients, and how true its survival probabilities are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survproto.data.cohort import DAYS_PER_YEAR
from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference import curves, ranking
from survproto.evaluation.inference.estimates import Interval, is_cross_validated
from survproto.evaluation.inference.summary import c_indices, has_clinical_model
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import BLUE, GREY, panels, shorten
from survproto.report.plotting.figures import Row, forest
from survproto.report.text import count, interval, number, spread
from survproto.runs.reading import Run
from survproto.runs.schema import METRICS, SURVIVAL_COLUMNS, metric_label

MODEL, CLINICAL, DIFFERENCE = "Model", "Clinical only", "Difference"


def discrimination(run: Run) -> Iterator[Block]:
    """The ranking metrics with intervals, beside the clinical-only model, then every metric."""
    found = _intervals(run.predictions)
    if "c_index_within" in found:
        yield (
            "Several cohorts are joined, and telling them apart already earns a high C-index. The "
            "C-index within cohorts gives no credit for that, so the first sentence uses it."
        )
    if "c_index_within_sites" in found:
        yield (
            "The C-index within sites compares only patients from the same hospital, so it gives "
            "no credit for recognising the hospital."
        )
    if found:
        lines = [
            Row(metric_label(name), who, *value, [interval(*value)], BLUE if who == MODEL else GREY)
            for name, scores in found.items()
            for who, value in scores.items()
            if who != DIFFERENCE
        ]
        caption = "The lines are 95% intervals."
        if is_cross_validated(run.predictions):
            caption += (
                " Each fold is scored on its own and the folds are averaged. The intervals allow "
                "for the training patients that folds share."
            )
        axis = "Pairs ranked correctly (0.5 is chance)"
        yield PlotBlock("discrimination", caption, forest(lines, axis, ["Estimate (95% CI)"], 0.5))
        rows = [(name, who, *v) for name, scores in found.items() for who, v in scores.items()]
        shown = pd.DataFrame(
            {"Metric": metric_label(name)}
            | {who: interval(*v, "+.3f" if who == DIFFERENCE else ".3f") for who, v in s.items()}
            for name, s in found.items()
        )
        yield TableBlock(
            "discrimination",
            "Estimates with 95% intervals. The C-index is Harrell's. The papers' AUC pairs each "
            "event before 1, 5 or 10 years with each patient who was followed beyond that time.",
            pd.DataFrame(rows, columns=["metric", "of", *Interval._fields]),
            shown,
        )
    yield from _every_metric(run)


def _intervals(predictions: pd.DataFrame) -> dict[str, dict[str, Interval]]:
    """For each ranking metric, intervals of the model, the clinical model and their difference."""
    found = {}
    for name, scorer in (c_indices(predictions) | {"paper_auc": ranking.paper_auc}).items():
        model = scorer(predictions, "risk")
        if np.isnan(model.value):
            continue
        found[name] = {MODEL: model.interval()}
        if has_clinical_model(predictions):
            clinical = scorer(predictions, "clinical_risk")
            found[name][CLINICAL] = clinical.interval()
            found[name][DIFFERENCE] = (model - clinical).interval()
    return found


def _every_metric(run: Run) -> Iterator[Block]:
    names = dict.fromkeys([*METRICS, *run.results["metrics"]])
    scores = run.folds[[name for name in names if name in run.folds]]
    shown = pd.DataFrame(
        [(metric_label(n), spread(v), f"{v.count()} of {len(v)}") for n, v in scores.items()],
        columns=["Metric", "Mean ± sd", "Folds with a value"],
    )
    caption, where = "This table lists every metric.", ""
    if len(scores) > 1:
        caption += " The sd over folds is not a standard error, because folds share patients."
        where = " in some folds"
    else:
        shown = shown.iloc[:, :2].set_axis(["Metric", "Value"], axis=1)
    yield TableBlock("folds", caption, scores.reset_index(), shown)
    reasons = {
        (name, reason.rstrip("."))
        for fold in run.results["folds"]
        for name, reason in (fold.get("undefined") or {}).items()
    }
    for name, reason in sorted(reasons):
        yield f"{metric_label(name)} is undefined{where}: {reason}."


def calibration(run: Run, patients: pd.DataFrame, endpoint: str) -> Iterator[Block]:
    """The integrated Brier score against Kaplan–Meier's, and the calibration plot."""
    brier = run.folds.reindex(columns=["brier", "brier_km"]).dropna()
    if len(brier):
        model, baseline = brier.mean()
        whose = "these patients' own" if run.protocol == "external" else "the training patients'"
        n_lower = (brier["brier"] < brier["brier_km"]).sum()
        folds = f"; the model's is lower in {n_lower} of {len(brier)} folds" * (len(brier) > 1)
        yield (
            f"The integrated Brier score is {number(model)}, against {number(baseline)} for giving "
            f"everyone {whose} Kaplan–Meier curve. Lower is better{folds}."
        )
    columns = {years: column for years, column in SURVIVAL_COLUMNS.items() if column in patients}
    if not columns:
        raise UndefinedMetricError("this run has no survival probabilities")
    tables = {
        years: table
        for years, column in columns.items()
        if len(table := curves.calibration(patients, patients[column], years * DAYS_PER_YEAR))
    }
    if not tables:
        raise UndefinedMetricError("follow-up is too short for a calibration plot at one year")
    yield PlotBlock(
        "calibration",
        f"Patients are put in up to five groups by their predicted {endpoint}. Each point is a "
        "group's Kaplan–Meier estimate with its 95% interval. Accurate probabilities lie on the "
        "diagonal.",
        _calibration_figure(tables, endpoint),
    )
    table = pd.concat(tables, names=["years"]).reset_index("years")
    yield TableBlock("calibration", "The points of the calibration plot.", table)


def _calibration_figure(tables: dict[int, pd.DataFrame], endpoint: str) -> Figure:
    figure, axes = panels(len(tables), (2.4, 2.55))
    figure.supxlabel(shorten(f"Endpoint: {endpoint}"), x=0.005, ha="left", style="italic")
    for ax, (years, table) in zip(axes, tables.items(), strict=True):
        values = table[["predicted", "observed", "low", "high"]]
        limits = (
            np.floor(values.min(axis=None) * 10 - 0.1).clip(0) / 10,
            np.ceil(values.max(axis=None) * 10 + 0.1).clip(max=10) / 10,
        )
        ax.plot(limits, limits, color=GREY, linewidth=0.7, linestyle="--")
        ax.vlines(table["predicted"], table["low"], table["high"], color=BLUE, linewidth=0.8)
        ax.plot(table["predicted"], table["observed"], "o", color=BLUE, clip_on=False)
        ax.set(xlim=limits, ylim=limits, title=count(years, "year"))
        ax.set(xlabel="Predicted probability", ylabel="Observed probability")
        ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    return figure
