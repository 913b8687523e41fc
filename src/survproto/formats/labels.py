"""The usual names of the columns and rows that label a table instead of holding values."""

import re
import unicodedata

# The keys of columns that hold ids, in order of preference: Xena and GDC have a "patient_id"
# too, which holds only part of the barcode.
PATIENT_COLUMNS = (
    "patient",
    "bcr patient barcode",
    "patient id",
    "patientid",
    "patient identifier",
    "case submitter id",
)
SAMPLE_COLUMNS = ("sample", "sample id", "sampleid", "sample name", "samplenames", "barcode", "id")
SYMBOL_COLUMNS = ("hugo symbol", "gene symbol", "symbol", "gene", "probe", "feature")
_NUMBERED_COLUMNS = ("entrez gene id", "entrez id", "gene id", "locus id")
LABEL_COLUMNS = {*PATIENT_COLUMNS, *SAMPLE_COLUMNS, *SYMBOL_COLUMNS, *_NUMBERED_COLUMNS}
TOTALS = ("total", "totals", "sum", "grand total")


def column_key(name: str) -> str:
    """A column's name as lower-case words: ``OS.time`` and ``os_time`` are both ``os time``."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
