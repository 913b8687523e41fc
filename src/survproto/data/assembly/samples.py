"""Whose each sample is, whether it is tumour or normal tissue, and which one a patient keeps."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from survproto.data.assembly.names import describes_features, is_outcome_name, squashed
from survproto.data.assembly.patient_tables import Note, PatientTable, counted
from survproto.data.ids import (
    FIRST_NORMAL_TYPE,
    UNKNOWN_TYPE,
    Owners,
    is_barcode,
    patient_key,
    sample_key,
)
from survproto.errors import UserError, listed
from survproto.formats.labels import TOTALS, column_key

_PRIMARY, _LATER, _METASTASIS, _MODEL, _NORMAL = 1, 2, 6, 8, 11
# For each sample type, the words that describe it and the codes that stand for it alone. The first
# that fits decides, so "normal adjacent to tumour" is normal.
_TYPES = {
    _NORMAL: (
        r"\b((?<!cally )normal(?! like| karyo| cytogen)|healthy|benign|germline|adjacent|nat)\b"
        r"|uninvolved|^(?!.*(tumou?r|cancer|oma\b)).*\bcontrol"
        r"|\b(non|para|peri|not) ?(tumou?r|cancer|malign|neoplas|carcin)",
        r"n|nt|nb|nl|norm|adj|ctrl|ant|an",
    ),
    _MODEL: (r"xenograft|cell ?line|organoid|cancer model", r"pdx|pdo"),
    _METASTASIS: (r"\b(?<!non )metasta", r"tm|met|mets"),
    _LATER: (r"\b(recurr|relapse|post ?(treat|therap)|on treatment)", r"tr|post"),
    _PRIMARY: (
        r"tumou?r|cancer|(carcin|sarc|melan|blast|gli|lymph)oma|malignan|neoplas|leuka?emia"
        r"|\b(primary|pre ?(treat|therap)|baseline|diagnosis)",
        r"t|tp|tb|tu|tum|pt|ca|pre",
    ),
}
_TYPE_COLUMN = re.compile(
    r"(sample|tissue|specimen)(type|class|kind|source)?(id|code)?|sourcename"
    r"|tumou?rdescriptor|tumou?r(or|vs)?normal|definition|shortlettercode"
)
_GROUP_COLUMN = re.compile(
    r"(sample|tissue|tumou?r)?(group|condition|type|class|category|label|phenotype|source|title)"
    r"|(disease|sample|tissue)(state|status)?|histology|pathology|diagnosis|tumou?r"
)
_FLAG_COLUMN = re.compile(r"is(tumou?r|normal)")
_FILE_PARTS = re.compile(
    r"(?i)([._-]?(aligned|sortedbycoord|totranscriptome)|[._-](sort(ed)?|out|(de|rm|mark)dups?"
    r"|md|star|hisat2?|final|trimmed))*\.(bam|sam|cram|cel)(\.gz)?$"
)
_MARKED = re.compile(r"(.+\d|.+(?=-))-?([A-Z]+)\d?")  # As in P01-T, P01N and AB-NORMAL2.


def find_owners(tables: Iterable[PatientTable], scoring: bool) -> Owners:
    """Learn each sample's patient and kind of tissue from every table that tells them."""
    owners: dict[str, str] = {}
    types: dict[str, int] = {}
    for table in tables:
        keys = [patient_key(patient) for patient in table.patients]
        for sample, patient, key in zip(table.samples, table.patients, keys, strict=True):
            if patient_key(sample) != key and owners.setdefault(sample_key(sample), key) != key:
                raise UserError(
                    f"{table.name} gives sample {sample} to a second patient, {patient}."
                )
        if not all(map(is_barcode, table.samples)):
            found = pd.Series(described_types(table.cells, keys, scoring), table.samples)
            # An id that has both a tumour's and a normal sample's row is a patient's.
            for sample, kind in found[found > 0].groupby(level=0).min().items():
                types[sample_key(sample)] = max(kind, types.get(sample_key(sample), 0))
    return Owners(owners, types)


def described_types(cells: pd.DataFrame, patients: Sequence[str], scoring: bool) -> np.ndarray:
    """The sample type that these columns of text give each row, or 0 where they give none.

    A column counts if its name says that it holds sample types. Any other counts for a patient
    whose samples it tells apart. In training, one with a name such as ``group`` also counts if it
    holds nothing but tumour and normal; a finding such as ``cytology: benign`` never does.
    """
    types = np.zeros(len(cells), dtype=int)
    several = pd.Index(patients).has_duplicates
    for name, column in cells.items():
        key = squashed(str(name))
        named = bool(_TYPE_COLUMN.fullmatch(key) or _FLAG_COLUMN.fullmatch(key))
        grouping = bool(_GROUP_COLUMN.fullmatch(key)) and not scoring
        if not named and (not (grouping or several) or is_outcome_name(str(name))):
            continue
        kinds = column.map({value: _type_of(value, key if named else "") for value in set(column)})
        kinds = kinds.to_numpy(int)
        if not named and kinds.any():
            known = pd.Series(kinds).where(kinds > 0)
            apart = known.groupby(np.asarray(patients)).transform("nunique").to_numpy() > 1
            throughout = (kinds > 0).mean() > 0.9 and {_PRIMARY, _NORMAL} <= set(kinds)
            kinds = kinds * (apart | (throughout and grouping))
        types = np.maximum(types, kinds)
    return types


def patient_keys(ids: Sequence[str], known: Collection[str], owners: Owners) -> list[str]:
    """The patient of each sample, also where it is named after a file or ends in -T or -N."""
    keys = owners.keys(ids)
    for i, key in enumerate(keys):
        if key not in known and not key.startswith("TCGA-"):
            if (sample := without_file_parts(ids[i])) != ids[i]:
                key = keys[i] = owners.keys([sample])[0]
            marked = _MARKED.fullmatch(key)
            if key not in known and marked and marked[1] in known and _type_of(marked[2]):
                keys[i] = marked[1]
    return keys


def without_file_parts(id: str) -> str:
    """The sample in the path of a BAM or CEL file: ``bam/P01.sorted.bam`` is ``P01``."""
    if not id.lower().removesuffix(".gz").endswith((".bam", ".sam", ".cram", ".cel")):
        return id
    parts = re.split(r"[/\\]", re.sub(r"accepted_hits", "", _FILE_PARTS.sub("", id)))
    return next(filter(None, reversed(parts)), id)


def choose_samples(
    ids: Sequence[str],
    descriptions: pd.DataFrame,
    values: np.ndarray,
    filled: np.ndarray,
    *,
    known: Collection[str],
    owners: Owners,
    scoring: bool,
    file: str,
    note: Note,
) -> dict[str, list[int]]:
    """For each patient key, the row of the sample to use, or the rows of its replicates.

    Args:
        ids: The id of each row of ``values``.
        descriptions: What the matrix itself says about each row, as columns of text.
        values: The measurements.
        filled: Which rows have any value.
        known: The keys of the patients in the tables.
        owners: What the tables say about the samples.
        scoring: Whether each patient must be read without regard to the others.
        file: The matrix, for messages.
        note: Receives what was dropped.
    """
    keys = patient_keys(ids, known, owners)
    described = described_types(descriptions, keys, scoring)
    ranks = [owners.rank(id, int(kind)) for id, kind in zip(ids, described, strict=True)]
    for row, kind in _types_in_ids(ids, keys).items():
        if ranks[row] == (UNKNOWN_TYPE, ""):
            ranks[row] = kind, ""
    chosen: dict[str, list[int]] = {}
    dropped = defaultdict(list)
    for row in sorted(range(len(ids)), key=lambda row: (ranks[row], ids[row])):
        if not ids[row] or ids[row].casefold() in TOTALS:
            reason = "samples without an id"
        elif keys[row] not in known and describes_features(ids[row]):
            reason = "facts about genes, which are no samples"
        elif ranks[row][0] >= FIRST_NORMAL_TYPE:
            reason = "samples of normal tissue"
        elif not filled[row]:
            reason = "samples without any value"
        elif (first := chosen.setdefault(keys[row], [row])[0]) == row:
            continue
        elif ranks[first] != ranks[row] or np.array_equal(values[first], values[row], True):
            reason = "further samples of a patient"
        elif sample_key(ids[first]) == sample_key(ids[row]):
            raise UserError(f"{file} has {ids[row]} twice, with different values. Keep one.")
        elif ranks[row][0] != UNKNOWN_TYPE:
            chosen[keys[row]].append(row)
            continue
        elif known and not scoring and keys[row] not in known:
            reason = "further samples of a patient"  # This patient has no outcome and is not used.
        else:
            raise UserError(
                f"{file} has the samples {ids[first]} and {ids[row]} of one patient, and nothing "
                "says which is the tumour. Add a column sample_type (Primary Tumor, Metastasis, "
                "Normal) to samples.csv, or keep one sample per patient."
            )
        dropped[reason].append(ids[row])
    for reason, names in dropped.items():
        note(f"dropped: {reason}", counted(names))
    if not chosen:
        raise UserError(f"{file} has no usable sample, only {listed(dropped)}.")
    return chosen


def _types_in_ids(ids: Sequence[str], keys: Sequence[str]) -> dict[int, int]:
    """The sample types that ids such as P01-T and N12 show, by row.

    A letter may mean anything, so it counts only if it follows the patient's own id, or if another
    sample of the patient is marked as another type.
    """
    groups: dict[str, dict[int, int]] = defaultdict(dict)
    types = {}
    for row, (id, key) in enumerate(zip(ids, keys, strict=True)):
        own = sample_key(without_file_parts(id))
        marked = _MARKED.fullmatch(own)
        if marked and marked[1] == key:
            types[row] = _type_of(marked[2])
        elif marked and own == key:  # No table says whose it is, but P01-T beside P01-N does.
            groups[marked[1]][row] = _type_of(marked[2])
        elif own != key:
            letters = set(re.findall("[A-Z]+", own)) - set(re.findall("[A-Z]+", key))
            groups[key][row] = max(map(_type_of, letters), default=0)
    for group in groups.values():
        if all(group.values()) and len(set(group.values())) > 1:
            types |= group
    return {row: kind for row, kind in types.items() if kind}


def _type_of(cell: str, column: str = "") -> int:
    """The sample type that a cell describes, or 0. ``column`` is given if it holds sample types."""
    text = column_key(cell)
    if _FLAG_COLUMN.fullmatch(column) and text in ("1", "true", "yes", "0", "false", "no"):
        return _NORMAL if (text in ("1", "true", "yes")) == ("normal" in column) else _PRIMARY
    if column.startswith("sampletype") and re.fullmatch(r"0[1-9]|1[0-4]", text):
        return int(text)
    if column and re.search(r"(tumou?r|cancer) free", text):  # Elsewhere this is an outcome.
        return _NORMAL
    if re.search(r"\b(vs|versus)\b", text):  # A two-colour array's tumour and its reference.
        return 0
    fits = (
        kind
        for kind, (described, code) in _TYPES.items()
        if re.search(described, text) or re.fullmatch(code, text)
    )
    return next(fits, 0)
