"""Tables of text, such as outcomes and clinical data, as files hold them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from survproto.formats.cells import Notation, as_text
from survproto.formats.rows import open_rows, read_parquet, reading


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


def read_table(path: Path, decimal: str | None = None) -> Table:
    """Read a table from delimited text, a workbook or Parquet."""
    with reading(path):
        if path.suffix.lower() == ".parquet":
            return Table.from_frame(read_parquet(path, matrix=False), str(path))
        rows = open_rows(path, decimal, matrix=False)
        flat = np.array([cell.strip() for b in rows.blocks for cell in b.to_pylist()], object)
    cells = pd.DataFrame(flat.reshape(-1, len(rows.header)), columns=rows.header, dtype=object)
    return Table(str(path), cells, rows.notation)
