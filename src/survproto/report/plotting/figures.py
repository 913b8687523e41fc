"""The two figures that runs and comparisons share: survival curves and forest plots."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter
from matplotlib.transforms import offset_copy

from survproto.data.cohort import DAYS_PER_YEAR
from survproto.evaluation.survival_analysis import kaplan_meier, log_rank
from survproto.report.plotting.canvas import BLUE, GREY, RED, panels, shorten, text_width
from survproto.report.text import p_value

RISK_COLOURS = {"Low risk": BLUE, "High risk": RED}
_LINE = 0.14  # inches between the rows of numbers at risk
_MOST_STEPS = 500
_MOST_BANDS = 2


class Curves(NamedTuple):
    """One panel of survival curves: its patients, and the name of each one's group."""

    title: str
    patients: pd.DataFrame
    groups: pd.Series


class Row(NamedTuple):
    """One line of a forest plot, under the heading ``group``."""

    group: str
    label: str
    estimate: float
    low: float
    high: float
    texts: Sequence[str]
    colour: str = BLUE


def risk_groups(patients: pd.DataFrame) -> pd.Series:
    """Each patient's risk group, named as in ``RISK_COLOURS``."""
    return patients["risk_group"].map({"low": "Low risk", "high": "High risk"})


def survival_curves(
    curves: Sequence[Curves], colours: Mapping[str, str], same_axis: bool = True
) -> Figure:
    """Kaplan–Meier curves with bands, censoring marks, numbers at risk and the log-rank test."""
    size = {1: (3.9, 2.6), 2: (2.7, 2.0)}.get(len(curves), (1.85, 1.45))
    figure, axes = panels(
        len(curves),
        size,
        columns=2 if len(curves) == 4 else 3,
        left=max(0.55, text_width(shorten(name, 24) for name in colours) + 0.25),
        bottom=0.62 + _LINE * max(panel.groups.nunique() for panel in curves),
    )
    everyone = pd.concat(panel.patients["time"] for panel in curves)
    for ax, panel in zip(axes, curves, strict=True):
        days = (everyone if same_axis else panel.patients["time"]).quantile(0.98)
        _draw_curves(ax, panel, colours, size, max(days, 1) / DAYS_PER_YEAR)
    return figure


def forest(
    rows: Sequence[Row], axis: str, headings: Sequence[str], null: float, log: bool = False
) -> Figure:
    """Estimates with their intervals, a line at ``null``, and their texts under ``headings``."""
    n_lines = len(rows) + len({row.group for row in rows})
    left = text_width(shorten(s) for row in rows for s in (row.label, row.group)) + 0.25
    columns = zip(headings, *(row.texts for row in rows), strict=True)
    *edges, right = np.cumsum([0.15, *(text_width(column) + 0.1 for column in columns)])
    figure, (ax,) = panels(1, (2.9, 0.2 * n_lines + 0.1), left=left, right=right)
    start, indent, *starts = (
        offset_copy(ax.get_yaxis_transform(), figure, x) for x in (0.05 - left, 0.15 - left, *edges)
    )
    for heading, column in zip(headings, starts, strict=True):
        ax.text(1, 0, heading, transform=column, va="center", weight="bold")
    y, group = 0, ""
    for row in rows:
        if row.group != group:
            ax.text(0, y, shorten(row.group), transform=start, va="center", weight="bold")
            y, group = y + 1, row.group
        ax.text(0, y, shorten(row.label), transform=indent, va="center")
        for text, column in zip(row.texts, starts, strict=True):
            ax.text(1, y, text, transform=column, va="center")
        ax.plot([row.low, row.high], [y, y], color=row.colour)
        ax.plot(row.estimate, y, "s", color=row.colour)
        y += 1
    ax.axvline(null, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
    ax.set(ylim=(y - 0.3, -0.6), yticks=[], xlabel=axis)
    ax.spines["left"].set_visible(False)
    if log:
        ax.set_xscale("log")
        low, high = ax.get_xlim()
        ax.set_xlim(min(low, 0.48), max(high, 2.1))
        wide = high / low > 200
        ax.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5), numticks=9))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    else:
        ax.locator_params(axis="x", nbins=6)
    return figure


def _draw_curves(
    ax: Axes, panel: Curves, colours: Mapping[str, str], size: tuple[float, float], end: float
) -> None:
    patients = panel.patients.assign(time=panel.patients["time"] / DAYS_PER_YEAR)
    locator = MaxNLocator(round(size[0] * 1.3) + 3, steps=[1, 2, 3, 4, 5, 10])
    ticks = [tick for tick in locator.tick_values(0, end) if 0 <= tick <= end]
    present = [name for name in colours if (panel.groups == name).any()]
    for line, name in enumerate(present):
        group, shade = patients[panel.groups == name], colours[name]
        curve = kaplan_meier(group)
        drawn = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_STEPS, dtype=int))]
        ax.step(drawn["time"], drawn["survival"], where="post", color=shade)
        if len(present) <= _MOST_BANDS:
            band = (drawn["time"], drawn["low"], drawn["high"])
            ax.fill_between(*band, step="post", color=shade, alpha=0.15, linewidth=0)
        censored = group["time"][~group["event"]]
        if len(censored) <= _MOST_STEPS:
            level = curve["survival"].iloc[curve["time"].searchsorted(censored, "right") - 1]
            ax.plot(censored, level, "|", color=shade, markersize=3.5, markeredgewidth=0.5)
        row = offset_copy(ax.get_xaxis_transform(), ax.get_figure(True), y=-0.57 - line * _LINE)
        for tick in ticks:
            n_at_risk = str((group["time"] >= tick).sum())
            ax.text(tick, 0, n_at_risk, transform=row, ha="center", color=shade, size=7.5)
        _margin_text(ax, shorten(name, 24), 0.57 + line * _LINE, color=shade)
    _margin_text(ax, "At risk", 0.57 - _LINE, weight="bold")
    if not np.isnan(p := log_rank(patients, panel.groups)):
        test = "Log-rank within cohorts" if "stratum" in patients else "Log-rank"
        ax.text(1, 1, f"{test} {p_value(p, 'p')}", transform=ax.transAxes, ha="right", va="top")
    ax.set(xlim=(0, end), ylim=(0, 1 + 0.16 / size[1]), xticks=ticks)
    ax.set(xlabel="Years", ylabel="Survival probability")
    ax.spines["left"].set_bounds(0, 1)
    ax.set_yticks([0, 0.25, 0.5, 0.75, 1] if size[1] > 1.5 else [0, 0.5, 1])
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.set_title(shorten(panel.title, round(size[0] * 17)))


def _margin_text(ax: Axes, text: str, inches_below: float, **style: str) -> None:
    corner = offset_copy(ax.transAxes, ax.get_figure(True), -0.2, -inches_below)
    ax.text(0, 0, text, {"size": 7.5, **style}, transform=corner, ha="right")
