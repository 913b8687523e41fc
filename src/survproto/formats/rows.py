"""Splitting the lines of a file into a header and blocks of cells."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survproto.errors import UserError
from survproto.formats import limits
from survproto.formats.cells import Notation
from survproto.formats.files import HEAD_LINES, WORKBOOKS, Source
from survproto.formats.headers import find_header, find_separator, without_comments

# Says, from a line's position and text, whether the line belongs to the table.
LineFilter = Callable[[int, str], bool]
_ROWS = pa.list_(pa.string())


@dataclass(frozen=True)
class RowStream:
    """A file that is being read.

    Attributes:
        name: The file, for messages.
        header: The column names.
        first: The first rows below the header, one after another in a flat array of cells.
        blocks: All rows below the header in that form, some thousands of cells at a time.
        notation: How the file writes numbers.
    """

    name: str
    header: list[str]
    first: pa.Array
    blocks: Iterator[pa.Array]
    notation: Notation

    def pick(self, block: pa.Array, columns: np.ndarray) -> pa.Array:
        """The cells of a block that lie in these columns, row after row."""
        return block.take((np.arange(0, len(block), len(self.header))[:, None] + columns).ravel())

    def text(self, block: pa.Array, columns: np.ndarray) -> np.ndarray:
        """The same cells as a ``(n_rows, n_columns)`` array of text without padding."""
        cells = [cell.strip() for cell in self.pick(block, columns).to_pylist()]
        return np.array(cells, dtype=object).reshape(-1, len(columns))


def open_rows(
    source: Source, *, matrix: bool, only: LineFilter | None = None, counts: bool = False
) -> RowStream:
    """Find the header of a text file or sheet. Call this, and read the rest, inside ``reading``.

    Args:
        source: The file.
        matrix: Whether the size limits of a matrix apply, or those of a table of text.
        only: The lines of the table, where a named format says which they are. The first of them
            is then the header.
        counts: Whether the format holds counts, so that 1.234 is not simply taken as a fraction.
    """
    chunks, positions = source.chunks(), count()
    if only:
        chunks = ([line for line in lines if only(next(positions), line)] for lines in chunks)
    lines: list[str] = []
    while len(lines) < 3 and (more := next(chunks, None)) is not None:
        lines += more
    lines = lines if only else without_comments(lines)
    in_workbook = source.suffix in WORKBOOKS
    separator = "\t" if in_workbook else find_separator(lines[:HEAD_LINES], source.path)
    rows = _split(lines, separator)
    head = [[cell.strip() for cell in row] for row in rows[:HEAD_LINES].to_pylist()]
    header, start = (head[0], 1) if only and head else find_header(head, source.path)
    rest = chain([rows[start:]], (_split(lines, separator) for lines in chunks))
    blocks = _regular(rest, len(header), str(source), matrix)
    first = next(blocks)
    notation = Notation(source.decimal, semicolons=separator == ";", whole=counts)
    return RowStream(str(source), header, first, chain([first], blocks), notation)


def _split(lines: list[str], separator: str) -> pa.Array:
    if separator == " ":
        lines = [line.strip() for line in lines]
    text = "\n".join(lines)
    quoted = "".join(text.split('"')[1::2])
    if not lines or separator in quoted or "\n" in quoted or '""' in text or text.count('"') % 2:
        rows = csv.reader(
            (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
        )
        return pa.array([row for row in rows if any(map(str.strip, row))], _ROWS)
    # No quotation mark protects anything, so Arrow can split the lines, four times as fast.
    bare = pa.array(text.replace('"', "").split("\n"))
    return (
        pc.ascii_split_whitespace(bare) if separator == " " else pc.split_pattern(bare, separator)
    )


def _regular(blocks: Iterator[pa.Array], width: int, name: str, matrix: bool) -> Iterator[pa.Array]:
    """Flatten blocks of rows, after checking that each row has a cell for every column."""
    n_rows = 0
    for rows in blocks:
        n_rows += len(rows)
        limits.check_shape(name, n_rows, width, matrix=matrix)
        uneven = np.flatnonzero(rows.value_lengths().to_numpy() != width)
        for row in (rows[int(position)].as_py() for position in uneven):
            if len(row) < width or any(map(str.strip, row[width:])):
                raise UserError(
                    f"{name}: the row that starts with {row[0][:60]!r} has {len(row)} cells, but "
                    f"the header has {width}. Is the file cut short, or a separator inside a cell?"
                )
        if len(rows):
            yield (pc.list_slice(rows, 0, width) if len(uneven) else rows).flatten()
    if not n_rows:
        raise UserError(f"{name} has no rows of data below its header.")
