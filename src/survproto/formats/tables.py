"""Tables of text, such as outcomes and clinical data, as files hold them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from survproto.formats.cells import Notation, as_text
from survproto.formats.files import Source, read_parquet, reading
from survproto.formats.matrices import first_cells, text_columns
from survproto.formats.rows import LineFilter, open_rows


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of text, before it is known what any of them means.

    Attributes:
        name: The file, for messages.
        cells: Every cell as text without padding. An empty cell is an empty string.
        notation: How the file writes numbers.
    """

    name: str
    cells: pd.DataFrame
    notation: Notation

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str) -> Self:
        """The columns of a data frame, as a text file would hold them."""
        cells = frame.astype(object).map(as_text).astype(object).rename(columns=as_text)
        return cls(name, cells, Notation("."))

    def transposed(self) -> Self:
        """The table with its first column as the header, for files with a column per sample."""
        cells = self.cells.iloc[:, 1:].T.set_axis(self.cells.iloc[:, 0].tolist(), axis=1)
        cells.insert(0, "sample", cells.index, allow_duplicates=True)
        return replace(self, cells=cells.reset_index(drop=True))


# Says, from a column's position, its name and whether it holds words, whether it is to be read.
ColumnFilter = Callable[[int, str, bool], bool]


def read_table(
    file: Source | Path,
    columns: ColumnFilter | None = None,
    only: LineFilter | None = None,
    rows: Callable[[str], bool] | None = None,
) -> Table:
    """Read a plain table from delimited text, a sheet or Parquet.

    Args:
        file: The file.
        columns: The columns to read from a file that may be as large as a matrix. By default all.
        only: The lines of the table, as in ``open_rows``.
        rows: The rows to read from such a file, by their first cell. By default all.
    """
    source = file if isinstance(file, Source) else Source(file)

    def positions(header: list[str], first: pa.Array) -> np.ndarray:
        if columns is None:
            return np.arange(len(header))
        text = text_columns(len(header), first)
        return np.flatnonzero([columns(i, name, text[i]) for i, name in enumerate(header)])

    with reading(source):
        if source.suffix == ".parquet":
            frame = read_parquet(source.path, matrix=columns is not None)
            kept = positions(list(map(as_text, frame.columns)), first_cells(frame))
            return Table.from_frame(frame.iloc[:, kept], str(source))
        stream = open_rows(source, matrix=bool(columns or rows), only=only)
        kept, parts = positions(stream.header, stream.first), []
        for block in stream.blocks:
            if rows:
                wanted = [rows(name) for name in stream.text(block, np.array([0]))[:, 0]]
                block = block.filter(np.repeat(wanted, len(stream.header)))
            parts.append(stream.text(block, kept))
    header = [stream.header[column] for column in kept]
    cells = pd.DataFrame(np.concatenate(parts), columns=header, dtype=object)
    return Table(str(source), cells, stream.notation)


def read_header(source: Source) -> list[str]:
    """The column names of a plain table."""
    with reading(source):
        if source.suffix == ".parquet":
            return list(pq.read_schema(source.path).names)
        return open_rows(source, matrix=True).header
