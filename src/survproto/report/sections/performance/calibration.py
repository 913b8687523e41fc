"""How true a run's survival probabilities are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survproto.data.cohort import DAYS_PER_YEAR
from survproto.evaluation.inference import calibration as statistics
from survproto.evaluation.inference.curves import judged_years
from survproto.evaluation.inference.estimates import Interval, is_cross_validated
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import BLUE, GREY, panels, shorten
from survproto.report.text import count, interval, number
from survproto.runs.reading import Run
from survproto.runs.schema import SURVIVAL_COLUMNS

_MEASURES = {
    "slope": ("Calibration slope (95% CI)", statistics.calibration_slope),
    "observed_over_expected": ("Observed / expected (95% CI)", statistics.observed_over_expected),
}


def probabilities(patients: pd.DataFrame) -> dict[int, pd.Series]:
    """The predicted survival, by year, at the times when the run has it and it can be judged."""
    columns = {years: SURVIVAL_COLUMNS[years] for years in judged_years(patients)}
    return {y: patients[c] for y, c in columns.items() if c in patients and patients[c].count()}


def calibration(run: Run, patients: pd.DataFrame, endpoint: str) -> Iterator[Block]:
    """The Brier score, the calibration plot, the slope, and observed over expected events."""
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
    predicted = probabilities(patients)
    tables = {
        years: table
        for years, values in predicted.items()
        if len(table := statistics.calibration(patients, values, years * DAYS_PER_YEAR))
    }
    if not tables:
        return
    yield PlotBlock(
        "calibration",
        f"Patients are put in up to five groups by their predicted {endpoint}. Each point is a "
        "group's Kaplan–Meier estimate with its 95% interval. Accurate probabilities lie on the "
        "diagonal.",
        _figure(tables, endpoint),
    )
    table = pd.concat(tables, names=["years"]).reset_index("years")
    yield TableBlock("calibration", "The points of the calibration plot.", table)

    rows, shown = [], {"Time": [count(years, "year") for years in predicted]}
    for name, (title, measure) in _MEASURES.items():
        found = {y: measure(patients, values, y * DAYS_PER_YEAR) for y, values in predicted.items()}
        rows += [(name, years, *value) for years, value in found.items()]
        shown[title] = [interval(*value, ".2f") for value in found.values()]
    caption = (
        "Both measures are 1 for accurate probabilities. A slope below 1 means that they are too "
        "extreme, and a ratio above 1 that more events occurred than were predicted."
    )
    if is_cross_validated(patients):
        caption += " Only another cohort can test the ratio well, since the folds share one source."
    table = pd.DataFrame(rows, columns=["measure", "years", *Interval._fields])
    yield TableBlock("calibration_measures", caption, table, pd.DataFrame(shown))


def _figure(tables: dict[int, pd.DataFrame], endpoint: str) -> Figure:
    figure, axes = panels(len(tables), (2.4, 2.3))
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
        ax.set(xlabel=shorten(f"Predicted {endpoint}"), ylabel="Observed (Kaplan–Meier)")
        ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    return figure
