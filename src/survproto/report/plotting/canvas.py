"""The look and layout that all figures share.

Figures are laid out in inches, since Matplotlib's layout engines would draw each one twice.
"""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

# Okabe and Ito's colours, which colour-blind readers can tell apart, and five of Paul Tol's.
BLUE, RED, GREY = "#0072B2", "#D55E00", "#777777"
COLOURS = (
    *(BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288", "#44AA99", "#999999"),
)
_TOP = 0.16  # room for the stamp and a legend
_TITLE = 0.26
_LONGEST_LABEL = 44
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "text.parse_math": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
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


def panels(
    n: int,
    size: tuple[float, float],
    *,
    columns: int = 3,
    left: float = 0.55,
    right: float = 0.15,
    bottom: float = 0.45,
    below: float = 0,
) -> tuple[Figure, list[Axes]]:
    """A figure of ``n`` axes of one size, each with these margins, over ``below`` spare inches."""
    columns = min(n, columns)
    width, height = left + size[0] + right, _TITLE + size[1] + bottom
    total = (columns * width, _TOP + -(-n // columns) * height + below)
    figure = Figure(figsize=total)
    axes = []
    for index in range(n):
        row, column = divmod(index, columns)
        x, y = column * width + left, total[1] - _TOP - (row + 1) * height + bottom
        box = (x / total[0], y / total[1], size[0] / total[0], size[1] / total[1])
        axes.append(figure.add_axes(box))
    return figure, axes


def colour(index: int) -> str:
    """The colour of the series with this number."""
    return COLOURS[index % len(COLOURS)]


def legend(figure: Figure, series: dict[str, str], marker: str = "o") -> None:
    """Name the colours in the spare inches below the panels; ``legend_height`` says how many."""
    handles = [Line2D([], [], color=c, marker=marker, linestyle="") for c in series.values()]
    labels = [f" {shorten(name)}" for name in series]  # a leading underscore would hide a label
    fitting = int(figure.get_figwidth() / (text_width(labels) + 0.55))
    figure.legend(handles, labels, loc="lower center", ncols=max(fitting, 1), columnspacing=1.2)


def legend_height(names: Iterable[str], width: float) -> float:
    """The inches that ``legend`` needs in a figure at least this wide."""
    labels = [f" {shorten(name)}" for name in names]
    fitting = max(int(width / (text_width(labels) + 0.55)), 1)
    return 0.1 + 0.17 * -(-len(labels) // fitting)


def shorten(label: str, limit: int = _LONGEST_LABEL) -> str:
    """Cut the middle out of a long label. The tables have it in full."""
    label = " ".join(label.split())
    return label if len(label) <= limit else f"{label[: limit // 2]}…{label[1 - limit // 2 :]}"


def text_width(labels: Iterable[str]) -> float:
    """The width in inches of the longest label, with a little to spare for a different font."""
    font = FontProperties()
    points = (text_to_path.get_text_width_height_descent(s, font, False)[0] for s in labels)
    return 1.08 * max(points, default=0) / 72


def to_svg(figure: Figure, stamp: str) -> str:
    """The figure as SVG with editable text, with the stamp in its top right corner."""
    if stamp:
        figure.text(0.995, 0.995, stamp.upper(), ha="right", va="top", color=RED, weight="bold")
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "", buffer.getvalue())  # XML forbids these
