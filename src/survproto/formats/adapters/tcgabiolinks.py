"""The miRNA table of TCGAbiolinks, which has three columns for each sample."""

import re
from dataclasses import replace

from survproto.formats.contents import Contents
from survproto.formats.files import Source, reading
from survproto.formats.labels import column_key
from survproto.formats.matrices import Matrix, read_values
from survproto.formats.rows import open_rows

_COUNT = re.compile(r"(?i)read[_ .]count[_ .](?=\w)")


def open_file(source: Source) -> Contents | None:
    """The read counts. Reads per million and the ``cross-mapped`` flags are left out."""
    start = source.header_line("mirna id")
    if start is None or not _COUNT.search(source.head[start]):
        return None

    def read() -> Matrix:
        with reading(source):
            rows = open_rows(source, matrix=True, counts=True)
            names = [i for i, name in enumerate(rows.header) if column_key(name) == "mirna id"]
            counts = [i for i, name in enumerate(rows.header) if _COUNT.match(name)]
            matrix = read_values(rows, names or [0], counts)
        samples = [_COUNT.sub("", column) for column in matrix.columns]
        return replace(matrix, columns=samples, notes={"values": "read count"})

    return Contents({"": read}, usual_name="mirna")
