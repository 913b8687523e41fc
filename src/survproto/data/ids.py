"""When two spellings name the same patient, feature or column."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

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


def feature_key(name: str) -> str:
    """The key that a feature keeps through R's renaming: ``hsa.let.7a.1`` is ``hsa-let-7a-1``."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    return re.sub(r"^x(?=[\d-])", "", re.sub(r"[\W_]", "-", name))


def respell(features: Iterable[str], like: Iterable[str]) -> list[str]:
    """Spell features as ``like`` does, where a key belongs to one name only on each side."""
    features, like = list(features), set(like)
    ours = {name: feature_key(name) for name in features if name not in like}
    theirs = {name: feature_key(name) for name in like.difference(features)}
    n_ours, n_theirs = Counter(ours.values()), Counter(theirs.values())
    spelling = {key: name for name, key in theirs.items() if n_ours[key] == n_theirs[key] == 1}
    return [spelling.get(ours[name], name) if name in ours else name for name in features]


def column_key(name: str) -> str:
    """A column's name as lower-case words: ``OS.time`` and ``os_time`` are both ``os time``."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def listed(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return (", ".join(str(name)[:60] for name in names[:limit]) or "none") + more


@dataclass(frozen=True)
class Owners:
    """Whose sample an id is: by a sample-to-patient table, else by the id itself."""

    by_sample: Mapping[str, str] = field(default_factory=dict)

    def keys(self, ids: Iterable[str]) -> list[str]:
        """The patient key of each id."""
        table = self.by_sample
        return [(table and table.get(sample_key(id))) or patient_key(id) for id in ids]
