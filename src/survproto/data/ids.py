"""When two spellings name the same patient or sample."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

_SEPARATORS = re.compile(r"[\s._\-‐-―−]+")
_BARCODE = re.compile(r"(TCGA-\w{2}-\w{4})(?:-(\d\d)[A-Z]?(?:-.*)?)?")
# R puts an X before a name that starts with a digit; a spreadsheet turns 007 into 7 or 7.0.
_REWRITTEN = re.compile(r"^X?0*(?=\d)|(?<=\d)\.0$")
_FIRST_NORMAL_TYPE = 10


def sample_key(name: str) -> str:
    """An id without regard to case, padding, and dots, dashes or underscores."""
    name = unicodedata.normalize("NFKC", name).strip().upper()
    return _SEPARATORS.sub("-", _REWRITTEN.sub("", name))


def patient_key(id: str) -> str:
    """The key that all spellings of a patient share, their TCGA sample barcodes included."""
    key = sample_key(id)
    barcode = _BARCODE.fullmatch(key)
    return barcode[1] if barcode else key


def sample_type(name: str) -> int:
    """A TCGA barcode's sample type, such as 1 for a primary tumour. 0 for any other id."""
    barcode = _BARCODE.fullmatch(sample_key(name))
    return int(barcode[2] or 0) if barcode else 0


def is_tumour(name: str) -> bool:
    """False for the TCGA barcodes of normal tissue and controls."""
    return sample_type(name) < _FIRST_NORMAL_TYPE


def sample_rank(name: str) -> tuple[int, str]:
    """Sorts a patient's samples: the lowest sample type first, then by id, never by file order."""
    return sample_type(name), sample_key(name)


@dataclass(frozen=True)
class Owners:
    """Whose sample an id is: by a sample-to-patient table, else by the id itself."""

    by_sample: Mapping[str, str] = field(default_factory=dict)

    def keys(self, ids: Iterable[str]) -> list[str]:
        """The patient key of each id."""
        table = self.by_sample
        return [(table and table.get(sample_key(id))) or patient_key(id) for id in ids]
