"""The look that all figures share. Matplotlib's constrained layout makes room for their text."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's colours, which colour-blind readers can tell apart, and five of Paul Tol's.
BLUE, RED, GREY = "#0072B2", "#D55E00", "#777777"
COLOURS = (
    *(BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#44AA99", "#999999"),
)
# Series differ in dashes or markers too, so that they can be told apart in greyscale.
_DASHES = ("-", "--", ":", "-.", (0, (7, 1.5)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3)))
MARKERS = "os^Dv<>PX*hp"
SINGLE_COLUMN, DOUBLE_COLUMN = 85 / 25.4, 174 / 25.4  # A journal's column widths, in inches.
CHARACTER_WIDTH = 0.056  # Inches that a typical character takes, for choosing a figure's size.
_LONGEST_LABEL = 44
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 7,
    "text.parse_math": False,
    "figure.titlesize": 7,
    "figure.labelsize": 7,
    "figure.constrained_layout.hspace": 0.06,
    "figure.constrained_layout.wspace": 0.06,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "svg.fonttype": "none",
    "svg.hashsalt": "survproto",
}


@contextmanager
def style() -> Iterator[None]:
    """Draw in the report's style, whatever the user's Matplotlib settings are."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        # Text is written as text, so the reader's browser finds the glyphs that our font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(n: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of ``n`` axes, one or two of a journal's columns wide.

    ``size`` is the inches that each panel should have, with its labels. Its width only decides
    between one column and two.
    """
    columns = 2 if n == 4 else min(n, 3)
    rows = -(-n // columns)
    width = SINGLE_COLUMN if columns * size[0] <= 1.2 * SINGLE_COLUMN else DOUBLE_COLUMN
    figure = Figure(figsize=(width, rows * size[1]), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    return figure, [figure.add_subplot(grid[index]) for index in range(n)]


def colour(index: int) -> str:
    """The colour of the series with this number."""
    return COLOURS[index % len(COLOURS)]


def dashes(index: int) -> Any:
    """The line style of the series with this number."""
    return _DASHES[index % len(_DASHES)]


def legend(figure: Figure, series: Mapping[str, str], marker: str = "o") -> None:
    """Name the colours below the panels, and make the figure taller by as much as that takes.

    ``marker`` has one character for all series, or one for each in turn.
    """
    looks = zip(series.values(), cycle(marker))
    handles = [Line2D([], [], color=c, marker=m, linestyle="") for c, m in looks]
    labels = [f" {shorten(name)}" for name in series]  # A leading underscore would hide a label.
    columns = max(int(figure.get_figwidth() / (CHARACTER_WIDTH * max(map(len, labels)) + 0.55)), 1)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2)
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.17 * -(-len(labels) // columns))


def shorten(label: str, limit: int = _LONGEST_LABEL) -> str:
    """Cut the middle out of a long label. The tables have it in full."""
    label = " ".join(label.split())
    return label if len(label) <= limit else f"{label[: limit // 2]}…{label[1 - limit // 2 :]}"


def export(figure: Figure, stamp: str) -> tuple[str, bytes]:
    """The figure as SVG with editable text and as PDF, with the stamp in its top right corner."""
    if stamp:
        figure.suptitle(stamp.upper(), x=0.995, ha="right", color=RED, weight="bold")
    if engine := figure.get_layout_engine():  # Laying it out once for both formats halves the time.
        engine.execute(figure)
        figure.set_layout_engine(None)
    svg, pdf = io.StringIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    forbidden_in_xml = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
    return re.sub(forbidden_in_xml, "", svg.getvalue()), pdf.getvalue()
