"""Finding the separator and the header among the first lines of a file."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from survproto.errors import UserError
from survproto.formats import limits
from survproto.formats.cells import is_word, tidy
from survproto.formats.labels import LABEL_COLUMNS, column_key

_COMMENT = re.compile(r"#[^,;\t]|sep=")


def without_comments(lines: list[str]) -> list[str]:
    """Drop the comments that open a file, except a last one that may be its header."""
    start = next((i for i, line in enumerate(lines) if not _COMMENT.match(line)), len(lines))
    keep_last = start > 0 and lines[start - 1].startswith("#") and '"' not in lines[start - 1]
    return lines[start - keep_last :]


def find_separator(lines: list[str], path: Path) -> str:
    """The character that splits most lines equally. Spaces count only if nothing else does."""
    lines = re.sub(r'"[^"]*"', "q", "\n".join(lines)).split("\n")
    agreeing = {}
    for separator in "\t;, ":
        widths = [len(line.split(separator.strip(" ") or None)) for line in lines]
        usual = _usual_width(widths)
        limits.check_shape(path, 1, max(widths))
        agreeing[separator] = sum(width > 1 and 0 <= usual - width <= 1 for width in widths)
    best = max("\t;,", key=agreeing.__getitem__)
    if agreeing[" "] >= 2 * agreeing[best]:
        best = " "
    if not agreeing[best]:
        raise UserError(
            f"{path} holds no table: it is empty, or has no columns separated by commas, "
            "semicolons, tabs or spaces."
        )
    return best


def find_header(head: list[list[str]], path: Path) -> tuple[list[str], int]:
    """The column names, and the position of the first row of data.

    The header is the first row that names most columns. Where a row starts with a usual name for
    ids, such as ``patient``, all rows above it are titles.
    """
    width = _usual_width([len(row) for row in head])
    full = [row for row in head if len(row) == width]
    used = [column for column in range(1, width) if any(row[column] for row in full)]
    usual = (r for r in full if column_key(r[0]) in LABEL_COLUMNS and not _COMMENT.match(r[0]))
    start = head.index(next(usual, head[0])) if head else 0
    for position, (row, below) in enumerate(pairwise(head[start:]), start):
        if _COMMENT.match(row[0]):
            if len(row) != width or _COMMENT.match(below[0]) or not (_words(below) == 0).any():
                continue
            row = [row[0].lstrip("# "), *row[1:]]
        # R leaves out the name of the first column. So may a title, but it has a header below it.
        short = len(row) + 1 == width == len(below) and (row[-1] == "" or width - 1 in used)
        if short and not _names_over_numbers(head[position + 1 :], used):
            row = ["", *row]
        row = row + [""] * (width - len(row))
        if 2 * sum(bool(row[column]) for column in used) > len(used):
            # GDC Biotab follows the header with other names for the columns, and their CDE ids.
            biotab = any(cells[0].startswith("CDE_ID:") for cells in head[position + 2 :][:1])
            return row[:width] + [name for name in row[width:] if name], position + 1 + 2 * biotab
    raise UserError(f"{path} has no header with rows of data below it.")


def _usual_width(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: counts[width] * width, default=0)


def _words(cells: list[str]) -> np.ndarray:
    return is_word(tidy(pa.array(cells, pa.string())))


def _names_over_numbers(rows: list[list[str]], columns: list[int]) -> bool:
    words = _words([row[i] for row in rows[:10] if len(row) == len(rows[0]) for i in columns])
    return bool((words[: len(columns)] == 1).all() and (words == 0).any())
