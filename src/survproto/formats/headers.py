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
from survproto.formats.labels import LABEL_COLUMNS, column_key, counts_rows

_COMMENT = re.compile(r"#[^,;\t]|sep=")
_NAMES_ROWS = re.compile(r"id\b|name|gene|sample|patient|case|subject|probe|symbol|feature|\bref\b")
_NAMES_VALUES = re.compile(r"\b(time|event|status|days|months|os|age|sex|gender|stage|grade)\b")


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
        # A narrow header that is one cell to the left names too few columns for the usual test.
        narrow = width <= 3 and all(row[:-1]) and (_words(below[1:]) == 0).any()
        if narrow or 2 * sum(bool(row[column]) for column in used) > len(used):
            # GDC Biotab follows the header with other names for the columns, and their CDE ids.
            biotab = any(cells[0].startswith("CDE_ID:") for cells in head[position + 2 :][:1])
            start = position + 1 + 2 * biotab
            names = _aligned(row[:width], [r for r in head[start:] if len(r) == width], path)
            return names + [name for name in row[width:] if name], start
    raise UserError(f"{path} has no header with rows of data below it.")


def _aligned(names: list[str], rows: list[list[str]], path: Path) -> list[str]:
    """Put each name above its column.

    R writes no name for the first column. A spreadsheet that saves such a file pads the header at
    its end, which leaves every name one column too far to the left.
    """
    columns = list(zip(*rows, strict=True))
    # pandas and R make up a name for the padding when they read such a file.
    made_up = names[-1] in (f"Unnamed: {len(names) - 1}", f"...{len(names)}")
    if names[-1] == "X" and rows and (_words(list(columns[0])) == 1).all():
        made_up = bool(names[0] and _lacks_first_name(names[:-1], columns))
    names = [*names[:-1], ""] if made_up and any(names[:-1]) else names
    filled = [i for i, cells in enumerate(columns) if sum(map(bool, cells)) > 0.8 * len(cells)]
    last_name = max(i for i, name in enumerate(names) if name)
    if len(filled) < 2:
        return names
    shifted = None
    if filled[-1] == last_name + 1 and names[0]:
        shifted = _lacks_first_name(names, columns)
    elif names[1] or 1 not in filled or any(columns[last_name]):
        shifted = False
    if shifted is None:
        raise UserError(
            f"The header of {path} may be one cell out of step with its rows: a column of values "
            "has no name. Move the names above their columns, and give every column a name."
        )
    return ["", *names[:-1]] if shifted else names


def _lacks_first_name(names: list[str], columns: list[tuple[str, ...]]) -> bool | None:
    """Whether the first name belongs to the second column, or ``None`` if nothing shows it."""
    key = column_key(names[0])
    if key in LABEL_COLUMNS or (_NAMES_ROWS.search(key) and not re.search(r"\d", key)):
        # These are R's row numbers if the ids stand beside them.
        if all(map(str.isdigit, columns[0])):
            words = (_words(list(columns[1])) == 1).all()
            return 2 * len(set(columns[1])) > len(columns[1]) if words else None
        return columns[0] == columns[1]
    last = [cells for cells in columns if any(cells)][-1]
    if len(last) > 3 and counts_rows(last):
        return False
    n_distinct_words = (_words(list(set(last))) == 1).sum()
    if not (_words(list(columns[0])) == 1).any() and n_distinct_words == len(last):
        return False  # The names of the rows stand last.
    alike = names[0] != names[0].lower() or re.search(r"\d", key)
    shapes = set(map(_shape, names[1:]))
    return bool((alike and _shape(names[0]) in shapes) or _NAMES_VALUES.search(key)) or None


def _shape(name: str) -> str:
    """The kinds of character in a name: ``P01`` and ``TP53`` are both ``A0``."""
    return re.sub(r"\d+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", name)))


def _usual_width(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: counts[width] * width, default=0)


def _words(cells: list[str]) -> np.ndarray:
    return is_word(tidy(pa.array(cells, pa.string())))


def _names_over_numbers(rows: list[list[str]], columns: list[int]) -> bool:
    words = _words([row[i] for row in rows[:10] if len(row) == len(rows[0]) for i in columns])
    return bool((words[: len(columns)] == 1).all() and (words == 0).any())
