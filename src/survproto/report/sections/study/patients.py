"""Who was analysed: the flow of exclusions and a table of characteristics. No patient is named."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survproto.data.cohort import DAYS_PER_YEAR
from survproto.evaluation.inference.curves import median_survival
from survproto.evaluation.inference.factors import MOST_LEVELS, UNITS, Factor
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import SINGLE_COLUMN, panels, shorten
from survproto.report.plotting.figures import RISK_COLOURS, risk_groups
from survproto.report.text import NOT_REACHED, count, number
from survproto.runs.reading import Run, has_risk_groups

_MOST_COUNTED = 5  # A number with more distinct values than this is summarised by its quartiles.
_REASONS = {
    "an outcome but no view": "No omics data",
    "not in the outcomes": "Not in the table of outcomes",
    "lacks a view": "One kind of omics data is missing",
}


def patient_section(
    run: Run, patients: pd.DataFrame, annotations: pd.DataFrame, factors: Sequence[Factor]
) -> Iterator[Block]:
    """The flow of exclusions, if there were any, and the patients' characteristics."""
    excluded, n_events = exclusions(run, len(patients)), patients["event"].sum()
    if excluded.empty:
        yield f"All {count(len(patients), 'patient')} in the data were analysed."
    else:
        n_found = len(patients) + excluded.sum()
        caption = "The flow of patients. Each is counted under the first reason that applies."
        yield PlotBlock("flow", caption, _flow_figure(n_found, excluded, len(patients), n_events))
        steps = {
            "In the data": n_found,
            **excluded.add_prefix("Excluded: "),
            "Analysed": len(patients),
        }
        table = pd.Series(steps).rename_axis("step").reset_index(name="patients")
        yield TableBlock("flow", "The numbers in the flow of patients.", table)

    groups = {"All patients": patients.index}
    if has_risk_groups(patients):
        named = risk_groups(patients)
        groups |= {
            name: patients.index[named == name] for name in RISK_COLOURS if name in set(named)
        }
    units = UNITS | {factor.column: factor.unit for factor in factors}
    rows = list(_outcome_rows([patients.loc[members] for members in groups.values()]))
    columns = annotations.assign(
        **patients.filter(["stratum"]).rename(columns={"stratum": "cohort"})
    )
    for name, values in columns.dropna(axis=1, how="all").items():
        rows += characteristic_rows(
            values, [values[members] for members in groups.values()], units.get(name, "")
        )
    table = pd.DataFrame(rows, columns=["Characteristic", "", *groups])
    yield TableBlock(
        "characteristics",
        "Characteristics of the patients who were analysed. Follow-up is the reverse Kaplan–Meier "
        "median, and IQR is the interquartile range.",
        table.rename(columns={"": "Value"}),
        table.assign(Characteristic=table["Characteristic"].mask(lambda c: c == c.shift())),
    )


def exclusions(run: Run, n_analysed: int) -> pd.Series:
    """The number of patients who were left out for each reason, in the order of the reasons."""
    counts: dict[str, int] = {}
    for subject, fact, value in run.account.to_numpy():
        _, found, reason = f": {subject}: {fact}".partition(": cohort: dropped: ")
        n_dropped = value.partition(":")[0]
        if found and n_dropped.isdigit():
            reason = reason.partition(" (")[0]
            reason = _REASONS.get(reason, reason.capitalize())
            counts[reason] = counts.get(reason, 0) + int(n_dropped)
    scored = run.scored.drop_duplicates("patient")
    n_read = int(next(iter(run.facts("cohort", "patients")), len(scored)))
    n_with_outcome = len(scored.dropna(subset=["time", "event"]))
    repeated = "Seen in training, or a duplicate" if run.protocol == "external" else "A duplicate"
    counts["In no test fold, so only trained on"] = n_read - len(scored)
    counts["No known outcome"] = len(scored) - n_with_outcome
    counts[repeated] = n_with_outcome - n_analysed
    return pd.Series(counts)[lambda n: n > 0]


def _outcome_rows(groups: Sequence[pd.DataFrame]) -> Iterator[tuple[str, ...]]:
    yield "Patients", "n", *(f"{len(group):,}" for group in groups)
    yield "Events", "n (%)", *(_share(group["event"]) for group in groups)
    days = [median_survival(group.assign(event=~group["event"])).estimate for group in groups]
    years = [NOT_REACHED if np.isnan(day) else number(day / DAYS_PER_YEAR, ".1f") for day in days]
    yield "Follow-up, years", "Median", *years


def characteristic_rows(
    values: pd.Series, groups: Sequence[pd.Series], unit: str
) -> Iterator[tuple[str, ...]]:
    """One column's rows. Text with many values may hold names, so those values are not shown."""
    title = str(values.name).replace("_", " ")
    title = title[:1].upper() + title[1:] + f", {unit}" * (unit not in title)
    numeric, n_levels = pd.api.types.is_any_real_numeric_dtype(values), values.nunique()
    if numeric and n_levels > _MOST_COUNTED:
        quartiles = ([_rounded(q) for q in g.quantile([0.5, 0.25, 0.75])] for g in groups)
        yield title, "Median (IQR)", *("{} ({} to {})".format(*each) for each in quartiles)
    elif numeric or n_levels <= min(MOST_LEVELS, values.count() - 1):
        for level in sorted(values.dropna().unique(), key=float if numeric else str):
            label = f"{level:g}" if numeric else str(level)
            yield title, label, *(_share(group == level) for group in groups)
    else:
        yield title, "Distinct values", *(f"{group.nunique():,}" for group in groups)
    if values.isna().any():
        yield title, "Missing", *(_share(group.isna()) for group in groups)


def _rounded(value: float) -> str:
    return number(value, ",.0f" if abs(value) >= 1000 else ".3g")


def _share(flags: pd.Series) -> str:
    return f"{flags.sum():,} ({flags.mean():.0%})"


def _flow_figure(n_found: int, excluded: pd.Series, n_analysed: int, n_events: int) -> Figure:
    height = 0.95 + 0.125 * len(excluded)
    figure, (ax,) = panels(1, (SINGLE_COLUMN, height))
    reasons = "".join(f"\n{shorten(str(reason), 36)}: {n:,}" for reason, n in excluded.items())
    box = {"boxstyle": "square,pad=0.45", "facecolor": "white", "linewidth": 0.7}
    look: dict[str, Any] = {"bbox": box, "va": "center", "in_layout": False}
    edge = 0.11 / height
    ax.text(0.015, 1 - edge, f"{count(n_found, 'patient')} in the data", **look)
    ax.text(0.27, 0.5, f"{excluded.sum():,} excluded{reasons}", **look)
    ax.text(0.015, edge, f"{n_analysed:,} analysed, with {count(n_events, 'event')}", **look)
    arrow = {"arrowstyle": "-|>", "color": "black", "linewidth": 0.7, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", (0.13, 1.85 * edge), (0.13, 1 - 1.85 * edge), arrowprops=arrow)
    ax.annotate("", (0.255, 0.5), (0.13, 0.5), arrowprops=arrow)
    ax.set_axis_off()
    return figure
