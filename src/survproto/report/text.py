"""Numbers as a reader expects them, and tables as LaTeX."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

UNDEFINED, NOT_REACHED = "–", "not reached"
_LATEX = str.maketrans(
    {
        **{character: rf"\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*-"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "−": "$-$",
        "–": "--",
        "\n": " ",
    }
)


def number(value: float, spec: str = ".3f") -> str:
    """A number with a true minus sign, or a dash if it is undefined."""
    return UNDEFINED if np.isnan(value) else format(value, spec).replace("-", "−")


def interval(estimate: float, low: float, high: float, spec: str = ".3f") -> str:
    """``0.612 (0.571 to 0.655)``, or the estimate alone if it has no interval."""
    if np.isnan(estimate) or np.isnan(low):
        return number(estimate, spec)
    return f"{number(estimate, spec)} ({number(low, spec)} to {number(high, spec)})"


def spread(values: pd.Series) -> str:
    """``0.612 ± 0.040``: the mean and standard deviation of the defined values."""
    mean = number(values.mean())
    return f"{mean} ± {number(values.std())}" if values.count() > 1 else mean


def p_value(p: float, prefix: str = "") -> str:
    """``0.034`` or ``< 0.001``; with the prefix ``p``, ``p = 0.034`` or ``p < 0.001``."""
    if p < 0.001:
        return f"{prefix} < 0.001".strip()
    text = number(p, ".3f" if p < 0.1 else ".2f")
    return f"{prefix} = {text}" if prefix else text


def count(n: int, noun: str) -> str:
    """``1 fold`` or ``1,200 patients``."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def enumeration(items: Iterable[str]) -> str:
    """``age, sex and stage``."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def to_latex(table: pd.DataFrame, caption: str) -> str:
    """A ``table`` environment for booktabs and graphicx, in which every cell stays text."""

    def line(cells: Iterable[object]) -> str:
        return " & ".join(str(cell).translate(_LATEX) for cell in cells) + r" \\"

    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(_LATEX)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *map(line, table.fillna("").to_numpy()),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
