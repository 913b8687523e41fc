"""The Broad Institute's Firehose matrices, whose second line names each column's quantity."""

from dataclasses import replace

from survproto.formats.contents import Contents
from survproto.formats.files import Source, reading, split_line
from survproto.formats.labels import column_key
from survproto.formats.matrices import Matrix, read_values
from survproto.formats.rows import open_rows


def open_file(source: Source) -> Contents | None:
    """The first quantity of each sample, such as its count or its beta value."""
    start = source.header_line("hybridization ref")
    if start is None or start + 1 == len(source.head):
        return None
    corner, quantities = ([*map(column_key, split_line(x))] for x in source.head[start : start + 2])
    if corner[0] != "hybridization ref":
        return None
    if not any(quantity[:1].isalpha() and quantity != "na" for quantity in quantities[1:2]):
        return None  # The second line has been removed, which leaves a plain matrix.

    def read() -> Matrix:
        with reading(source):
            rows = open_rows(source, matrix=True, only=lambda i, _: i == start or i > start + 1)
            columns = [
                i for i, quantity in enumerate(quantities) if i and quantity == quantities[1]
            ]
            matrix = read_values(rows, [0], [i for i in columns if i < len(rows.header)])
        # A gene is written as TP53|7157, or as ?|100130426 where it has no symbol.
        genes = matrix.labels.iloc[:, 0].str.replace(r"^\?\||(?<!^\?)\|\d+$", "", regex=True)
        labels = matrix.labels.set_axis([""], axis=1).assign(gene=genes)[["gene", ""]]
        return replace(matrix, labels=labels, notes={"values": quantities[1]})

    return Contents({"": read})
