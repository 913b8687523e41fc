"""The tables of Subread's featureCounts: six columns about the gene, then one per BAM file."""

from survproto.formats.contents import Contents
from survproto.formats.files import Source, reading
from survproto.formats.labels import column_key
from survproto.formats.matrices import Matrix, read_values, text_columns
from survproto.formats.rows import open_rows

_GENE_COLUMNS = ("geneid", "chr", "start", "end", "strand", "length")


def open_file(source: Source) -> Contents | None:
    """The counts by gene id. Columns that ``--extraAttributes`` adds are further labels."""
    start = source.header_line(*_GENE_COLUMNS)
    if start is None:
        return None

    def read() -> Matrix:
        with reading(source):
            rows = open_rows(
                source, matrix=True, only=lambda position, _: position >= start, counts=True
            )
            keys, text = (
                list(map(column_key, rows.header)),
                text_columns(len(rows.header), rows.first),
            )
            others = [i for i, key in enumerate(keys) if key not in _GENE_COLUMNS]
            labels = [keys.index("geneid"), *(i for i in others if text[i])]
            return read_values(rows, labels, [i for i in others if not text[i]])

    return Contents({"": read})
