"""The usual names of the columns and rows that label a table instead of holding values."""

import re
import unicodedata
from collections.abc import Sequence

# The keys of columns that hold ids, in order of preference: Xena and GDC have a "patient_id"
# too, which holds only part of the barcode.
PATIENT_COLUMNS = (
    "patient",
    "bcr patient barcode",
    "patient id",
    "patientid",
    "patient identifier",
    "case submitter id",
    "cases submitter id",
)
# These hold patient ids too, but beside TCGA barcodes they hold a database's own keys.
SUBJECT_COLUMNS = ("submitter id", "usubjid", "subject id", "subjid", "subject", "case id")
SAMPLE_COLUMNS = (
    "sample",
    "sample id",
    "sampleid",
    "sample name",
    "samplenames",
    "submitter id samples",
    "barcode",
    "id",
)
ID_COLUMNS = (*PATIENT_COLUMNS, *SUBJECT_COLUMNS, *SAMPLE_COLUMNS)
SYMBOL_COLUMNS = ("hugo symbol", "gene symbol", "symbol", "gene", "probe", "feature")
_NUMBERED_COLUMNS = ("entrez gene id", "entrez id", "gene id", "locus id")
LABEL_COLUMNS = {*ID_COLUMNS, *SYMBOL_COLUMNS, *_NUMBERED_COLUMNS}
# These describe a feature in words, even where their first cells are empty.
TEXT_COLUMNS = ("name", "description", "transcript id", "cytoband")
FEW_ROWS = 10  # In fewer rows than this, distinct values do not show that a column holds ids.
TOTALS = ("total", "totals", "sum", "grand total")
# What R, pandas and people call a column of row numbers.
ROW_NUMBERS = re.compile(r"(x|v1|unnamed|index|level|row ?(id|no|num|number|names?)?|n[or]?)? ?\d?")


def column_key(name: str) -> str:
    """A column's name as lower-case words: ``OS.time`` and ``os_time`` are both ``os time``."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells are 1, 2, 3, ... or 0, 1, 2, ..."""
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


def holds_row_numbers(name: str, cells: Sequence[str]) -> bool:
    """Whether a column holds whole numbers under no name, or under a usual name for row numbers."""
    return bool(ROW_NUMBERS.fullmatch(column_key(name))) and all(map(str.isdigit, cells))
