"""How well a run ranks patients, and how true its survival probabilities are."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survproto.concordance import paper_auc
from survproto.data.cohort import DAYS_PER_YEAR
from survproto.errors import UndefinedMetricError
from survproto.evaluation import survival_analysis
from survproto.evaluation.bootstrap import Draws, Interval, bootstrap
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import BLUE, GREY, panels
from survproto.report.plotting.figures import Row, forest
from survproto.report.text import count, interval, number, spread
from survproto.runs.reading import Run
from survproto.runs.schema import METRICS, SURVIVAL_COLUMNS, metric_label

MODEL, CLINICAL, DIFFERENCE = "Model", "Clinical only", "Difference"
Intervals = dict[str, dict[str, Interval]]


def intervals(run: Run) -> Intervals:
    """For each ranking metric, intervals of the model, the clinical model and their difference."""
    predictions = run.predictions
    if predictions.empty:
        return {}
    scorers: dict[str, Callable[..., Draws]] = {
        "c_index": bootstrap,
        "paper_auc": partial(bootstrap, metric=paper_auc),
    }
    if "stratum" in predictions:
        scorers["c_index_within"] = partial(bootstrap, within=True)
    found = {}
    for name, scorer in scorers.items():
        draws = {MODEL: scorer(predictions)}
        if "clinical_risk" in predictions and predictions["clinical_risk"].notna().all():
            draws[CLINICAL] = scorer(predictions, risk="clinical_risk")
            draws[DIFFERENCE] = draws[MODEL] - draws[CLINICAL]
        if not np.isnan(draws[MODEL].values[0]):
            found[name] = {who: values.interval() for who, values in draws.items()}
    return found


def verdict(run: Run, found: Intervals) -> str:
    """The page's first sentence: does the model beat chance, and the clinical columns alone?"""
    name = "c_index_within" if "c_index_within" in found else "c_index"
    if name not in found:
        return "The model cannot be judged: no two test patients have a known order of events."
    scores = found[name]
    figure = f"{metric_label(name)} {_with_ci(scores[MODEL])}"
    if "optimistic" in run.labels:
        return f"This optimistic run cannot show that the model beats anything ({figure})."
    kind = "new" if run.protocol == "external" else "held-out"
    kind += " simulated" if "simulated" in run.labels else ""
    patients = count(run.predictions["patient"].nunique(), f"{kind} patient")
    sentence = f"On {patients}, the model {_against(scores[MODEL], 0.5)} chance ({figure})"
    if CLINICAL not in scores:
        return f"{sentence}; there is no clinical-only model to compare it with."
    return (
        f"{sentence} and {_against(scores[DIFFERENCE], 0)} a Cox model of the clinical data alone "
        f"({number(scores[CLINICAL].estimate)}; difference {_with_ci(scores[DIFFERENCE], '+.3f')})."
    )


def discrimination(run: Run, found: Intervals) -> Iterator[Block]:
    """The intervals as a figure and a table, then every metric with its spread over folds."""
    rows = [(name, who, *value) for name, scores in found.items() for who, value in scores.items()]
    if "c_index_within" in found:
        yield (
            "Several cohorts are joined, and telling them apart already earns a high C-index. The "
            "C-index within cohorts gives no credit for that, so the first sentence uses it."
        )
    if rows:
        lines = [
            Row(metric_label(name), who, *value, [interval(*value)], BLUE if who == MODEL else GREY)
            for name, scores in found.items()
            for who, value in scores.items()
            if who != DIFFERENCE
        ]
        yield PlotBlock(
            "discrimination",
            "Each fold is scored on its own and the folds are averaged. The 95% intervals come "
            "from resampling patients; they hold the fitted models fixed, so they are somewhat "
            "too narrow.",
            forest(lines, "Pairs ranked correctly (0.5 is chance)", ["Mean (95% CI)"], 0.5),
        )
        shown = pd.DataFrame(
            {"Metric": metric_label(name)}
            | {who: interval(*v, "+.3f" if who == DIFFERENCE else ".3f") for who, v in s.items()}
            for name, s in found.items()
        )
        yield TableBlock(
            "discrimination",
            "Means with 95% intervals. The C-index is Harrell's. The papers' AUC pools the pairs "
            "of an event before, and follow-up beyond, 1, 5 and 10 years.",
            pd.DataFrame(rows, columns=["metric", "of", *Interval._fields]),
            shown,
        )
    names = {n: metric_label(n) for n in (*METRICS, *run.results["metrics"])}
    scores = run.folds[[name for name in names if name in run.folds]]
    shown = pd.DataFrame(
        [(names[n], spread(v), f"{v.count()} of {len(v)}") for n, v in scores.items()],
        columns=["Metric", "Mean ± sd", "Folds with a value"],
    )
    caption = "Every metric. A spread over folds is no standard error: folds share patients."
    yield TableBlock("folds", caption, scores.reset_index(), shown)
    reasons = {
        (name, reason.rstrip("."))
        for fold in run.results["folds"]
        for name, reason in (fold.get("undefined") or {}).items()
    }
    for name, reason in sorted(reasons):
        yield f"{names.get(name, name)} is undefined in some folds: {reason}."


def calibration(run: Run, patients: pd.DataFrame) -> Iterator[Block]:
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
        if len(
            table := survival_analysis.calibration(
                patients, patients[column], years * DAYS_PER_YEAR
            )
        )
    }
    if not tables:
        raise UndefinedMetricError("follow-up is too short for a calibration plot at one year")
    yield PlotBlock(
        "calibration",
        "Patients in up to five groups by predicted survival, against each group's Kaplan–Meier "
        "estimate with its 95% interval. True probabilities lie on the diagonal.",
        _calibration_figure(tables),
    )
    table = pd.concat(tables, names=["years"]).reset_index("years")
    yield TableBlock("calibration", "The points of the calibration plot.", table)


def _with_ci(value: Interval, spec: str = ".3f") -> str:
    estimate, low, high = (number(part, spec) for part in value)
    return f"{estimate}, 95% CI {low} to {high}"


def _against(value: Interval, null: float) -> str:
    if value.low == value.high:  # the same ranking, or so few pairs that every resample agrees
        return "only equals" if value.low == null else "has too few events to be compared with"
    if value.low > null:
        return "beats"
    return "does worse than" if value.high < null else "does not clearly beat"


def _calibration_figure(tables: dict[int, pd.DataFrame]) -> Figure:
    figure, axes = panels(len(tables), (2.4, 2.4))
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
        ax.set(xlabel="Predicted survival", ylabel="Observed survival")
        ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    return figure
