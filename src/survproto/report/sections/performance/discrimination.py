"""How well a run ranks patients."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from survproto.data.cohort import DAYS_PER_YEAR
from survproto.evaluation.inference import ranking
from survproto.evaluation.inference.curves import judged_years
from survproto.evaluation.inference.estimates import Interval, is_cross_validated
from survproto.evaluation.inference.summary import Scorer, c_indices
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import BLUE, GREY, colour, dashes, panels
from survproto.report.plotting.figures import Row, forest
from survproto.report.text import count, interval, spread
from survproto.runs.reading import Run, has_clinical_model
from survproto.runs.schema import METRICS, metric_label

MODEL, CLINICAL, DIFFERENCE = "Model", "Clinical only", "Difference"
_LONGEST_HORIZON = 10 * DAYS_PER_YEAR


def discrimination(run: Run, patients: pd.DataFrame) -> Iterator[Block]:
    """The ranking metrics with intervals, beside the clinical-only model, and the ROC curves."""
    predictions = run.predictions
    horizon = min(patients["time"].quantile(0.9), _LONGEST_HORIZON)
    aucs = {f"auc_{years}y": years for years in judged_years(patients)}
    scorers = c_indices(predictions) | {"uno_c": partial(ranking.uno_c, day=horizon)}
    for name, years in aucs.items():
        scorers[name] = partial(ranking.time_dependent_auc, day=years * DAYS_PER_YEAR)
    found = _intervals(predictions, scorers | {"paper_auc": ranking.paper_auc})
    if not found:
        return
    labels = {name: metric_label(name) for name in found}
    labels["uno_c"] = f"Uno's C up to {horizon / DAYS_PER_YEAR:.1f} years"
    labels |= {name: f"AUC at {count(years, 'year')}" for name, years in aucs.items()}
    if "c_index_within" in found:
        yield (
            "Several cohorts are joined, and telling them apart already earns a high C-index. The "
            "C-index within cohorts gives no credit for that, so the opening uses it. Uno's C and "
            "the AUC at each time also compare patients within their own cohort."
        )
    if "c_index_within_sites" in found:
        yield (
            "The C-index within sites compares only patients from the same hospital, so it gives "
            "no credit for recognising the hospital."
        )
    folds = " Each fold is scored on its own, and the folds are averaged."
    folds *= is_cross_validated(predictions)
    rows = [(name, who, *value) for name, scores in found.items() for who, value in scores.items()]
    shown = pd.DataFrame(
        {"Metric": labels[name]}
        | {who: interval(*v, "+z.3f" if who == DIFFERENCE else ".3f") for who, v in scores.items()}
        for name, scores in found.items()
    )
    yield TableBlock(
        "discrimination",
        "The share of pairs of patients that are ranked correctly, with 95% intervals; 0.5 is "
        "chance. The C-index is Harrell's. Uno's C and the AUC at each time are weighted for "
        "censoring. The pooled AUC is not: it pairs each event before 1, 5 or 10 years with each "
        f"patient who was followed beyond that time.{folds}",
        pd.DataFrame(rows, columns=["metric", "of", *Interval._fields]),
        shown,
    )
    lines = [
        Row(labels[name], who, *value, [interval(*value)], BLUE if who == MODEL else GREY)
        for name, scores in found.items()
        for who, value in scores.items()
        if who != DIFFERENCE and "auc" not in name
    ]
    axis = "Pairs ranked correctly (0.5 is chance)"
    figure = forest(lines, axis, ["Estimate (95% CI)"], 0.5)
    yield PlotBlock("discrimination", f"The C-indices with their 95% intervals.{folds}", figure)
    if areas := {years: found[name][MODEL] for name, years in aucs.items() if name in found}:
        yield from _roc_curves(predictions, areas, folds)


def _intervals(
    predictions: pd.DataFrame, scorers: dict[str, Scorer]
) -> dict[str, dict[str, Interval]]:
    """For each metric, the intervals of the model, the clinical model and their difference."""
    found = {}
    for name, scorer in scorers.items():
        model = scorer(predictions, "risk")
        if np.isnan(model.value):
            continue
        found[name] = {MODEL: model.interval()}
        if has_clinical_model(predictions):
            clinical = scorer(predictions, "clinical_risk")
            found[name][CLINICAL] = clinical.interval()
            found[name][DIFFERENCE] = (model - clinical).interval()
    return found


def _roc_curves(
    predictions: pd.DataFrame, areas: dict[int, Interval], note: str
) -> Iterator[Block]:
    figure, (ax,) = panels(1, (3.3, 3.1))
    table = pd.DataFrame({"false_positive_rate": ranking.FALSE_POSITIVE_RATES})
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
    for index, (years, area) in enumerate(areas.items()):
        table[f"sensitivity_{years}y"] = ranking.roc_curve(predictions, years * DAYS_PER_YEAR)
        points = np.vstack([[0, 0], table.iloc[:, [0, -1]]]).T
        label = f"{count(years, 'year')}: {interval(*area, '.2f')}"
        ax.plot(*points, color=colour(index), linestyle=dashes(index), label=label, clip_on=False)
    ax.legend(title="AUC (95% CI)", loc="lower right")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 − specificity", ylabel="Sensitivity")
    caption = (
        "Time-dependent ROC curves of the model's risk: patients with an event by each time, "
        f"against those who were followed past it without one.{note}"
    )
    yield PlotBlock("roc", caption, figure)
    yield TableBlock("roc", "The points of the ROC curves.", table)


def every_metric(run: Run) -> Iterator[Block]:
    """The metrics of ``metrics.json``, and the reasons for those that are undefined."""
    names = dict.fromkeys([*METRICS, *run.results["metrics"]])
    scores = run.folds[[name for name in names if name in run.folds]]
    shown = pd.DataFrame(
        [(metric_label(n), spread(v), f"{v.count()} of {len(v)}") for n, v in scores.items()],
        columns=["Metric", "Mean ± sd", "Folds with a value"],
    )
    caption, where = "These are the metrics that the run recorded.", ""
    if len(scores) > 1:
        caption += (
            " The sd over folds is not a standard error, because folds share patients. Here each "
            "fold takes the horizon and the weights of Uno's C from its own training patients."
        )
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
