"""The GDC portal's ``clinical.tsv``, which has a row for each diagnosis and treatment of a case."""

from dataclasses import replace

import pandas as pd

from survproto.formats.files import Source
from survproto.formats.labels import column_key
from survproto.formats.tables import Table, read_table

# The other tables of the portal's clinical and biospecimen archives.
_OTHER_TABLES = (
    "exposure",
    "family_history",
    "follow_up",
    "pathology_detail",
    "aliquot",
    "analyte",
    "portion",
    "sample",
    "slide",
)
_CASE_COLUMNS = ("cases submitter id", "case submitter id")
_LAST_CONTACT = ("diagnoses days to last follow up", "days to last follow up")
_FOLLOW_UP = ("follow ups days to follow up", "days to follow up")


def is_other_table(source: Source) -> bool:
    """Whether a file is one of the tables that the portal packs beside ``clinical.tsv``."""
    named = source.path.stem in _OTHER_TABLES
    return named and any(source.header_line(key) is not None for key in _CASE_COLUMNS)


def by_case(table: Table, source: Source) -> Table:
    """Make a case's rows agree. Any other table is returned as it is.

    Only the primary disease keeps its diagnosis, and the last contact is the latest that any row
    or the ``follow_up.tsv`` beside the file records.
    """
    cells, case = table.cells.copy(), _column(table, _CASE_COLUMNS)
    if case is None or cells.columns.has_duplicates:
        return table
    contacts = _days(table, _LAST_CONTACT)
    wanted = (*_CASE_COLUMNS, *_FOLLOW_UP)
    for file in sorted(source.path.parent.glob("follow_up.*sv")):
        visits = Source(file, source.decimal, source.encoding)
        if is_other_table(visits) and len(visits.head) > 1:
            rows = read_table(visits, lambda _, name, __: column_key(name) in wanted)
            contacts += _days(rows, _FOLLOW_UP)
    if flag := _column(table, ("diagnoses diagnosis is primary disease",)):
        primary = cells[flag].str.lower() == "true"
        other = ~primary & primary.groupby(cells[case]).transform("any")
        cells.loc[other, [column_key(name).startswith("diagnoses ") for name in cells]] = ""
    if contacts:
        latest = dict(sorted(contacts, key=lambda contact: float(contact[1])))
        column = _column(table, _LAST_CONTACT) or "diagnoses.days_to_last_follow_up"
        cells[column] = cells[case].map(latest).fillna(cells.get(column, ""))
    return replace(table, cells=cells)


def _column(table: Table, keys: tuple[str, ...]) -> str | None:
    return next((name for name in table.cells if column_key(name) in keys), None)


def _days(table: Table, keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """The case and the day of each row that records one."""
    case, column = _column(table, _CASE_COLUMNS), _column(table, keys)
    if case is None or column is None:
        return []
    rows: pd.DataFrame = table.cells[table.cells[column].str.fullmatch(r"-?\d+(\.0+)?")]
    return list(zip(rows[case], rows[column], strict=True))
