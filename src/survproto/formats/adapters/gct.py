"""The Broad Institute's GCT files, versions 1.2 and 1.3."""

import re
from functools import partial
from itertools import islice

import pandas as pd

from survproto.errors import UserError
from survproto.formats.cells import Notation
from survproto.formats.contents import Contents
from survproto.formats.files import Source, reading, split_line
from survproto.formats.labels import SYMBOL_COLUMNS, column_key
from survproto.formats.matrices import Matrix, read_values
from survproto.formats.rows import open_rows
from survproto.formats.tables import Table

_VERSION = re.compile(r'\s*"?#1[.,][23]\b')


def open_file(source: Source) -> Contents | None:
    """The matrix, with the rows of sample metadata as a table.

    The second line counts the features and the samples. In version 1.3 it also counts the columns
    that describe features and the rows that describe samples.
    """
    start = next((i + 2 for i, line in enumerate(source.head[:-2]) if _VERSION.match(line)), None)
    if start is None:
        return None
    sizes = [int(size) for size in re.findall(r"\d+", source.head[start - 1])]
    if len(sizes) not in (2, 4):
        raise UserError(f"{source} is a GCT file, but its second line does not give its size.")
    n_features, _, n_descriptions, n_metadata = [*sizes, 1, 0][:4]
    lines = islice(source.lines(), start, start + 1 + n_metadata)
    header, *rows = ([row[0], *row[1 + n_descriptions :]] for row in map(split_line, lines))
    cells = pd.DataFrame(rows, dtype=object).reindex(columns=range(len(header)))
    cells = cells.astype(object).where(cells.notna() & (cells != "-666"), "")  # -666 is a gap.
    table = Table(str(source), cells.set_axis(header, axis=1), Notation(source.decimal))
    read = partial(_read, source, start, n_features, n_descriptions, n_metadata)
    return Contents({"": read}, [table.transposed()] if rows else [])


def _read(
    source: Source, start: int, n_features: int, n_descriptions: int, n_metadata: int
) -> Matrix:
    def in_matrix(position: int, line: str) -> bool:
        return position == start or position > start + n_metadata

    with reading(source):
        rows = open_rows(source, matrix=True, only=in_matrix)
        labels = range(min(1 + n_descriptions, len(rows.header)))
        described = sorted(labels, key=lambda i: column_key(rows.header[i]) not in SYMBOL_COLUMNS)
        matrix = read_values(rows, described, range(len(labels), len(rows.header)))
    if len(matrix.values) < n_features:
        raise UserError(
            f"{source} has {len(matrix.values)} features, but its second line says {n_features}. "
            "Download it again or, if you removed rows, correct that line."
        )
    return matrix
