"""Deciding whether two spellings name the same patient or sample."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

_SEPARATORS = re.compile(r"[\s._\-‐-―−]+")
_BARCODE = re.compile(r"(TCGA-\w{2}-\w{4})(?:-(\d\d)[A-Z]?(?:-.*)?)?")
# R puts an X before a name that starts with a digit; a spreadsheet turns 007 into 7 or 7.0.
_REWRITTEN = re.compile(r"^X?0*(?=\d)|(?<=\d)\.0$")
# Sample types are numbered as in TCGA barcodes, where 10 and above are normal tissue and controls.
UNKNOWN_TYPE = 9
FIRST_NORMAL_TYPE = 10


@lru_cache(maxsize=16384)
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


def is_barcode(name: str) -> bool:
    """Whether an id is the TCGA barcode of a patient or a sample."""
    return bool(_BARCODE.fullmatch(sample_key(name)))


def sample_rank(name: str) -> tuple[int, str]:
    """Sorts TCGA barcodes by sample type, and then by vial, portion and plate."""
    return sample_type(name), sample_key(name)


@dataclass(frozen=True)
class Owners:
    """What the tables say about each sample. Both mappings are indexed by ``sample_key``.

    Attributes:
        by_sample: The key of the sample's patient.
        types: The kind of tissue, numbered as TCGA numbers its sample types.
    """

    by_sample: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, int] = field(default_factory=dict)

    def keys(self, ids: Iterable[str]) -> list[str]:
        """The patient key of each id: from the tables if they have it, else from the id itself."""
        table = self.by_sample
        return [(table and table.get(sample_key(id))) or patient_key(id) for id in ids]

    def rank(self, id: str, described_type: int = 0) -> tuple[int, str]:
        """Sorts a patient's samples so that the one to use comes first.

        Primary tumours come before other tumours, and normal tissue last. Only TCGA barcodes of one
        type are ordered further, because they number a tumour's vials and portions.
        """
        if is_barcode(id):
            return sample_rank(id)
        return described_type or self.types.get(sample_key(id)) or UNKNOWN_TYPE, ""
