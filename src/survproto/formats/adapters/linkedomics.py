"""The clinical tables of LinkedOmics and Firehose, which have a column for each patient."""

from survproto.formats.files import Source
from survproto.formats.tables import Table, read_table


def read(source: Source) -> Table | None:
    """The table with a row for each patient, or ``None`` if the file is of another kind."""
    starts = (source.header_line(corner) for corner in ("attrib name", "hybridization ref"))
    start = next((position for position in starts if position is not None), None)
    if start is None:
        return None
    return read_table(source, only=lambda position, _: position >= start).transposed()
