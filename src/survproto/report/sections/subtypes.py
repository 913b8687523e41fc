"""The cohort's subtypes: their stability, survival, markers and clinical make-up."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from survproto.data.features import with_symbols
from survproto.evaluation.inference.estimates import is_cross_validated
from survproto.evaluation.inference.subtypes import compare_subtypes
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import colour, panels, shorten
from survproto.report.plotting.figures import Curves, survival_curves
from survproto.report.sections.study.patients import characteristic_rows
from survproto.report.text import number
from survproto.runs.reading import Run

_STABLE = 0.6  # Below this adjusted Rand index, the page says that the subtypes are unstable.
_N_DRAWN = 20  # The heatmap has about this many markers of each view.
_N_LISTED = 8


def subtypes(
    run: Run, patients: pd.DataFrame, annotations: pd.DataFrame, endpoint: str
) -> Iterator[Block]:
    """All that the run says of its subtypes. An external validation has only their survival."""
    table, markers = run.table("subtypes"), run.table("markers")
    labelled = patients.dropna(subset="subtype") if "subtype" in patients else patients[:0]
    labels = None if table is None else table.set_index("patient")["subtype"]
    if labels is not None:
        yield from _stability(run, labels, labelled)
    if len(labelled):
        yield from _survival(labelled.astype({"subtype": int}), endpoint)
    if markers is not None:
        yield from _markers(with_symbols(markers))
    if labels is not None:
        yield from _make_up(annotations, labels.reindex(annotations.index))


def _stability(run: Run, labels: pd.Series, held_out: pd.DataFrame) -> Iterator[Block]:
    found, sizes = run.results["subtypes"], labels.value_counts().sort_index()
    table = pd.DataFrame(found["stability"].items(), columns=["k", "adjusted_rand_index"])
    own = found["stability"][str(found["k"])]
    text = (
        f"The model of all patients finds {len(sizes)} subtypes, of "
        f"{', '.join(map('{:,}'.format, sizes[:-1]))} and {sizes.iloc[-1]:,} patients, numbered "
        "from the lowest mean risk to the highest. Two folds' models agree on them with an "
        f"adjusted Rand index of {number(own, '.2f')}, where 1 is full agreement and 0 is chance."
    )
    if len(held_out):
        same = (held_out["subtype"] == labels[held_out.index]).mean()
        text += f" The model that had not seen a patient gives {same:.0%} the same subtype."
    if own < _STABLE:
        text += " These subtypes are unstable: the patients may not fall into distinct groups."
    yield text
    if len(table) > 1:
        indices = [number(value, ".2f") for value in table["adjusted_rand_index"]]
        yield TableBlock(
            "subtype_stability",
            "Agreement between the folds' models for each number of subtypes. The largest number "
            "that is about as stable as the best is used.",
            table,
            pd.DataFrame([["Adjusted Rand index", *indices]], columns=["Subtypes", *table["k"]]),
        )


def _survival(patients: pd.DataFrame, endpoint: str) -> Iterator[Block]:
    groups = "Subtype " + patients["subtype"].astype(str)
    colours = {f"Subtype {n}": colour(n - 1) for n in sorted(patients["subtype"].unique())}
    p = compare_subtypes(patients)
    caption = f"{endpoint.capitalize()} by subtype."
    if is_cross_validated(patients):
        caption += (
            " Each patient was assigned by the model of their fold, which never saw their outcome. "
            "The subtypes' numbers come from the model of all patients, so the evidence is the "
            "test, which allows for cross-validation, and not the order of the curves."
        )
    curves = Curves("", patients, groups, p, endpoint)
    yield PlotBlock("subtype_survival", caption, survival_curves([curves], colours))
    counts = patients.groupby("subtype")["event"].agg(patients="size", events="sum").reset_index()
    yield TableBlock("subtype_survival", "The curves' patients.", counts.assign(log_rank_p=p))


def _markers(markers: pd.DataFrame) -> Iterator[Block]:
    ranked = markers.sort_values(["subtype", "z"], ascending=[True, False])
    by_group = ranked.groupby(["view", "subtype"])
    yield PlotBlock(
        "subtype_markers",
        "The features that are highest in each subtype, by view. A cell is the subtype's mean, in "
        "standard deviations of the cohort. The subtypes were made from these features, so their "
        "differences describe them and get no p-values.",
        _heatmaps(markers, by_group.head(max(2, _N_DRAWN // markers["subtype"].nunique()))),
    )
    rows = [
        (
            subtype,
            view,
            ", ".join(own["symbol"][own["z"] > 0][:_N_LISTED]),
            ", ".join(own["symbol"][own["z"] < 0][::-1][:_N_LISTED]),
        )
        for (subtype, view), own in ranked.groupby(["subtype", "view"])
    ]
    table = pd.DataFrame(rows, columns=["subtype", "view", "higher", "lower"])
    caption = "Each subtype's strongest markers. The run's markers.csv has every feature."
    yield TableBlock("subtype_markers", caption, table, table.rename(columns=str.capitalize))


def _heatmaps(markers: pd.DataFrame, drawn: pd.DataFrame) -> Figure:
    views = drawn.drop_duplicates(["view", "feature"]).groupby("view")
    n_subtypes = markers["subtype"].nunique()
    figure, axes = panels(len(views), (1.5 + 0.25 * n_subtypes, 0.115 * views.size().max() + 0.7))
    for ax, (view, rows) in zip(axes, views, strict=True):
        own = markers[(markers["view"] == view) & markers["feature"].isin(rows["feature"])]
        means = own.pivot_table("mean", "feature", "subtype").loc[rows["feature"]]
        cells = ax.pcolormesh(means, cmap="RdBu_r", vmin=-2, vmax=2)
        for (y, x), value in np.ndenumerate(means):  # The numbers keep it readable in greyscale.
            shade = "white" if abs(value) > 1.2 else "black"
            text: dict[str, Any] = {
                "ha": "center",
                "va": "center",
                "fontsize": 5.5,
                "in_layout": False,
            }
            ax.text(x + 0.5, y + 0.5, number(value, "z.1f"), color=shade, **text)
        ax.set_yticks(np.arange(len(means)) + 0.5, [shorten(s, 20) for s in rows["symbol"]])
        ax.set_xticks(np.arange(n_subtypes) + 0.5, list(map(str, means.columns)))
        ax.set(ylim=(len(means), 0), xlabel="Subtype", title=shorten(str(view), 20))
        ax.tick_params(length=0, labelsize=6)
        ax.spines[:].set_visible(False)
    figure.colorbar(cells, ax=axes, label="Mean z-score", shrink=0.5, ticks=[-2, 0, 2])
    return figure


def _make_up(annotations: pd.DataFrame, labels: pd.Series) -> Iterator[Block]:
    numbers = sorted(labels.dropna().astype(int).unique())
    rows = [
        row
        for _, values in annotations.dropna(axis=1, how="all").items()
        for row in characteristic_rows(values, [values[labels == n] for n in numbers], "")
    ]
    if rows:
        columns = ["Characteristic", "Value", *(f"Subtype {n}" for n in numbers)]
        table = pd.DataFrame(rows, columns=columns)
        shown = table.assign(Characteristic=table["Characteristic"].mask(lambda c: c == c.shift()))
        yield TableBlock("subtype_make_up", "The clinical make-up of each subtype.", table, shown)
