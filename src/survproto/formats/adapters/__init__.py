"""One adapter for each named format, which gives the same plain table or matrix.

An adapter knows its format by a mark that the format itself prescribes, such as its first line.
"""

from collections.abc import Sequence

from survproto.formats.adapters import (
    featurecounts,
    firehose,
    gct,
    gdc_clinical,
    geo,
    hdf5,
    linkedomics,
    maf,
    tcgabiolinks,
)
from survproto.formats.contents import Contents
from survproto.formats.files import Source, reading
from survproto.formats.tables import Table, read_table


def open_named_format(source: Source, platforms: Sequence[Source] = ()) -> Contents | None:
    """The contents of a file in a named format, or ``None`` for a plain matrix.

    Args:
        source: The file.
        platforms: The GEO platform tables that lie beside it.
    """
    with reading(source):
        if source.suffix in hdf5.SUFFIXES:
            return hdf5.open_file(source)
        if geo.is_series_matrix(source):
            return geo.open_series(source, platforms)
        adapters = (gct, featurecounts, firehose, tcgabiolinks, maf)
        return next(filter(None, (adapter.open_file(source) for adapter in adapters)), None)


def read_clinical_table(source: Source) -> Table:
    """A table with a row per patient or sample, from a plain table or a named format."""
    if source.suffix in hdf5.SUFFIXES or geo.is_series_matrix(source):
        contents = open_named_format(source)
        if contents and contents.tables:
            return contents.tables[0]
    return linkedomics.read(source) or gdc_clinical.by_case(read_table(source), source)
