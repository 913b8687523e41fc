"""From a matrix to a view: which side is the patients, and which rows and features are kept."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from survproto.data.assembly.names import non_features
from survproto.data.assembly.orientation import orient
from survproto.data.assembly.outcomes.leaks import find_leaks
from survproto.data.assembly.patient_tables import Note, counted
from survproto.data.assembly.samples import choose_samples, without_file_parts
from survproto.data.features import feature_key, respell
from survproto.data.ids import Owners
from survproto.errors import UserError, listed
from survproto.formats.dates import is_date
from survproto.formats.labels import ROW_NUMBERS, column_key
from survproto.formats.matrices import Matrix

_BLOCK_CELLS = 4_000_000
# What a spreadsheet makes of genes such as MARCH1 and SEPT2: 1-Mar, Mar-01 or the day's number.
_MONTH = "(jan|feb|m[aä]r|mrz|apr|sep|o[ck]t|nov|de[cz])[a-z]?"
_DATE_GENE = re.compile(rf"(?i)x?\d\d?[-./ ]+{_MONTH}|{_MONTH}[-./ ]\d\d|(3[6-9]|4\d)\d{{3}}")


@dataclass(frozen=True)
class KnownPatients:
    """What is known before a matrix is read.

    Attributes:
        outcomes: What ``read_outcomes`` gives. It is empty if there are no outcomes.
        patients: The keys of the patients whom a sample such as P01-T may belong to.
        owners: What the tables say about the samples.
        scoring: Whether a saved model is to score the patients.
    """

    outcomes: pd.DataFrame
    patients: Collection[str]
    owners: Owners
    scoring: bool


class PatientMatrix(NamedTuple):
    """A view with one sample for each patient, before the cohort's patients are chosen.

    Attributes:
        features: Unique names.
        values: ``(n_samples, n_features)`` float32.
        samples: By patient key, the ``id`` of the patient's sample and its ``row`` in ``values``.
    """

    features: pd.Index
    values: np.ndarray
    samples: pd.DataFrame


def read_view(
    matrix: Matrix,
    known: KnownPatients,
    expected: Sequence[str],
    clinical: Collection[str],
    note: Note,
) -> PatientMatrix:
    """Orient a matrix, and keep one sample for each patient and one column for each feature.

    Args:
        matrix: The numbers as read.
        known: The patients and samples that the tables describe.
        expected: The features of a saved model. They are kept, whatever they are called.
        clinical: The keys of the columns that the settings name as outcomes or covariates.
        note: Receives what was chosen and dropped.
    """
    for fact, value in matrix.notes.items():
        note(fact, value)
    if not matrix.oriented:
        matrix = orient(matrix, known.outcomes["id"], known.owners, expected, note)
    ids, values = matrix.labels.iloc[:, 0].tolist(), matrix.values
    names = [unicodedata.normalize("NFC", name) for name in matrix.columns]
    note("read", f"{len(ids)} samples of {len(names)} features")
    if matrix.absent_is_zero:
        absent = sorted(set(expected).difference(respell(names, expected)))
        names, values = names + absent, np.pad(values, [(0, 0), (0, len(absent))])

    named = (i for i, name in enumerate(names) if clinical and column_key(name) in clinical)
    left_out = dict.fromkeys(named, "outcomes or covariates") | non_features(names)
    needed = set(map(feature_key, expected)) if left_out else set()
    left_out = {i: kind for i, kind in left_out.items() if feature_key(names[i]) not in needed}
    filled = _filled_rows(values, ids, names, left_out, matrix.name)
    chosen = choose_samples(
        ids,
        matrix.labels.iloc[:, 1:],
        values,
        filled,
        known=known.patients,
        owners=known.owners,
        scoring=known.scoring,
        file=matrix.name,
        note=note,
    )
    rows = pd.Series({key: own[0] for key, own in chosen.items()}, dtype=int)
    if replicates := [own for own in chosen.values() if len(own) > 1]:
        note("patients whose tumour samples were averaged", len(replicates))
        for own in replicates:
            values[own[0]] = pd.DataFrame(values[own], dtype=float).mean()
    if not known.scoring:  # These rules compare patients, so they never apply to new ones.
        left_out = _by_value(values, names, rows, known.outcomes) | left_out
    features, values = _keep_features(names, values, left_out, expected, matrix.name, note)
    samples = pd.DataFrame({"id": [without_file_parts(ids[row]) for row in rows], "row": rows})
    return PatientMatrix(features, values, samples.set_axis(rows.index.astype(object)))


def _by_value(
    values: np.ndarray, names: list[str], rows: pd.Series, outcomes: pd.DataFrame
) -> dict[int, str]:
    """The features whose values number the rows or give the outcome away, with which they do."""
    found = dict.fromkeys(_row_counters(values, names), "row numbers")
    usable = outcomes[outcomes.index.isin(rows.index) & outcomes["time"].notna()].sort_index()
    time, event = usable["time"].to_numpy(float), usable["event"].to_numpy(bool)
    leaks = find_leaks(values, rows[usable.index].to_numpy(), time, event)
    return dict.fromkeys(leaks, "outcomes, by their values") | found


def _row_counters(values: np.ndarray, names: list[str]) -> list[int]:
    """The columns that number the rows, even if the rows were sorted or filtered afterwards."""
    n_rows, head = len(values), np.sort(values[:20], axis=0)
    counters = []
    # Features that R named V1, V2 and so on look like the name of a counter.
    alike = sum(bool(ROW_NUMBERS.fullmatch(re.sub(r"\d+", "1", column_key(n)))) for n in names[:8])
    possible = (head % 1 == 0).all(axis=0) & (np.diff(head, axis=0) > 0).all(axis=0)
    for i in np.flatnonzero(possible).tolist() if n_rows >= 10 else ():
        named = ROW_NUMBERS.fullmatch(column_key(names[i])) and not names[i].isdigit()
        if i < 3 and named and 2 * alike <= len(names[:8]):
            counters.append(i)
        elif head[-1, i] <= n_rows:
            # Among few rows, some gene's counts are 1 to n in some order by chance.
            column = np.sort(values[:, i]) if n_rows >= 25 else values[:, i]
            counters += [i] if (np.diff(column) == 1).all() else []
    return counters if len(counters) < 4 else []  # In a matrix of ranks every column is one.


def _keep_features(
    names: list[str],
    values: np.ndarray,
    left_out: dict[int, str],
    expected: Sequence[str],
    file: str,
    note: Note,
) -> tuple[pd.Index, np.ndarray]:
    """Drop what is left out, and give each other feature one column."""
    by_kind = defaultdict(list)
    for position, kind in sorted(left_out.items()):
        by_kind[kind].append(names[position] or "''")
    for kind, dropped in by_kind.items():
        note(f"dropped: features that are {kind}", counted(dropped, 20))
    if len(left_out) == len(names):
        raise UserError(
            f"{file} has no features, only {listed(by_kind)}: {listed(map(repr, names))}. Clinical "
            "columns belong in the clinical table, where dataset.covariates can name them."
        )
    features = pd.Index(_number_dates(names, expected, note), dtype=object)
    keep = np.ones(len(names), dtype=bool)
    keep[list(left_out)] = False
    repeated = np.flatnonzero(keep)[features[keep].duplicated(keep=False)]
    keep[keep] = ~features[keep].duplicated()
    if keep.all():
        return features, values
    kept = values[:, keep]
    if len(repeated):
        copies = pd.DataFrame(values[:, repeated].T, features[repeated], dtype=float)
        means = copies.groupby(level=0).mean()
        kept[:, features[keep].get_indexer(means.index)] = means.to_numpy().T
        note("repeated features, averaged", listed(means.index))
    return features[keep], kept


def _number_dates(names: list[str], expected: Sequence[str], note: Note) -> list[str]:
    """Keep apart the genes that a spreadsheet turned into one date, as it does MARC1 and MARCH1."""
    repeated = [name for name, count in Counter(names).items() if count > 1]
    dates = {name for name in repeated if _DATE_GENE.fullmatch(name) or is_date(name)}
    seen = dict.fromkeys(dates.difference(expected), 0)
    if not seen:
        return names
    note("genes whose names became the same date, numbered", listed(sorted(seen)))
    numbered = []
    for name in names:
        if name in seen:
            seen[name] += 1
        numbered.append(f"{name} ({seen[name]})" if name in seen else name)
    return numbered


def _filled_rows(
    values: np.ndarray,
    samples: list[str],
    features: list[str],
    left_out: Collection[int],
    file: str,
) -> np.ndarray:
    """Which samples have a value for any feature. Infinities are refused."""
    filled = np.zeros(len(values), dtype=bool)
    is_feature = ~np.isin(np.arange(len(features)), list(left_out))
    step = max(_BLOCK_CELLS // len(values), 1)
    for start in range(0, len(features), step):
        block, wanted = values[:, start : start + step], is_feature[start : start + step]
        filled |= (~np.isnan(block) & wanted).any(axis=1)
        if (infinite := np.isinf(block) & wanted).any():
            cells = np.argwhere(infinite)[:3]
            places = listed(f"{features[start + j]} of {samples[i]}" for i, j in cells)
            raise UserError(
                f"{file} has infinite values, such as {places}. Empty these cells to have them "
                "imputed; if they are logarithms of zero, give the values before the logarithm."
            )
    return filled | (not is_feature.any())
