"""When two spellings name the same patient, or the same feature."""

import re

_SEPARATORS = re.compile(r"[\s._\-‐-―−]+")
_BARCODE = re.compile(r"(TCGA-\w{2}-\w{4})(?:-(\d\d)[A-Z]?(?:-.*)?)?")
# R puts an X before a name that starts with a digit, and a spreadsheet reads 007 as 7.
_NUMBER = re.compile(r"X?0*(\d+)")


def sample_key(name: str) -> str:
    """An id without regard to case, padding, and dots, dashes or underscores."""
    key = _SEPARATORS.sub("-", name.strip()).upper()
    number = _NUMBER.fullmatch(key)
    return number[1] if number else key


def patient_key(id: str) -> str:
    """The key that all spellings of a patient share, their TCGA sample barcodes included."""
    key = sample_key(id)
    barcode = _BARCODE.fullmatch(key)
    return barcode[1] if barcode else key


def sample_type(name: str) -> int:
    """A TCGA barcode's sample type: 1 to 9 are tumours, higher ones not. 0 for any other id."""
    barcode = _BARCODE.fullmatch(sample_key(name))
    return int(barcode[2] or 0) if barcode else 0


def feature_key(name: str) -> str:
    """The key that a feature keeps through R's renaming: ``hsa.let.7a.1`` is ``hsa-let-7a-1``."""
    return re.sub(r"^x(?=[\d-])", "", re.sub(r"[\W_]", "-", name.strip().casefold()))
