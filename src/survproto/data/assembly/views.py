"""From a matrix to a view: which side is the patients, which sample is theirs, which features."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from survproto.data.assembly.outcomes import OUTCOME_COLUMNS
from survproto.data.assembly.patient_tables import Note, no_overlap
from survproto.data.features import feature_key
from survproto.data.ids import Owners, is_tumour, sample_rank
from survproto.errors import UserError, listed
from survproto.formats.labels import TOTALS, column_key
from survproto.formats.matrices import Matrix

_BLOCK_CELLS = 4_000_000
_NOT_FEATURES = {*OUTCOME_COLUMNS, *TOTALS}


class Measured(NamedTuple):
    """A view before the cohort's patients are known.

    Attributes:
        features: Unique names.
        values: ``(n_samples, n_features)`` float32.
        samples: By patient key, the ``id`` of the patient's sample and its ``row`` in ``values``.
    """

    features: pd.Index
    values: np.ndarray
    samples: pd.DataFrame


def measure(
    matrix: Matrix, patients: pd.Series, expected: Sequence[str], owners: Owners, note: Note
) -> Measured:
    """Orient a matrix and keep one sample per patient and one column per feature.

    Args:
        matrix: The numbers as read.
        patients: The ids known from the outcomes, indexed by key.
        expected: The features known from a saved model.
        owners: Whose each sample is.
        note: Receives what was dropped.
    """
    samples, features, values = _orient(matrix, patients, expected, owners, note)
    note("read", f"{len(samples)} samples of {len(features)} features")
    features, values = _clean_features(features, values, matrix.name, note)
    filled = _filled_rows(values, samples, features, matrix.name)
    chosen = _choose_samples(samples, filled, values, owners, matrix.name, note)
    return Measured(features, values, chosen)


def _orient(
    matrix: Matrix, patients: pd.Series, expected: Sequence[str], owners: Owners, note: Note
) -> tuple[list[str], list[str], np.ndarray]:
    labels = [column.tolist() for _, column in matrix.labels.items()]
    if matrix.oriented:
        return labels[0], matrix.columns, matrix.values
    patient_keys, feature_keys = set(patients.index), set(map(feature_key, expected))

    def n_patients(names: list[str]) -> int:
        return len(patient_keys.intersection(owners.keys(names))) if patient_keys else 0

    def n_features(names: list[str]) -> int:
        return len(feature_keys.intersection(map(feature_key, names))) if feature_keys else 0

    as_patients = [n_patients(names) for names in labels]
    as_features = [n_features(names) for names in labels]
    in_rows = max(as_patients) + n_features(matrix.columns)
    in_columns = n_patients(matrix.columns) + max(as_features)
    if not (in_rows or in_columns):
        sides = [f"rows such as {labels[0][0]}", f"columns such as {matrix.columns[0]}"]
        if expected:
            raise UserError(
                f"{matrix.name} has none of the model's features ({listed(expected, 3)}). "
                f"It has {listed(sides)}."
            )
        raise no_overlap(matrix.name, sides, patients)
    if 2 * min(in_rows, in_columns) > max(in_rows, in_columns):
        raise UserError(
            f"{matrix.name} has patient ids both in its rows and in its columns, so either could "
            "be the patients. Give the features names that differ from the ids."
        )
    by_rows = in_rows > in_columns
    best = int(np.argmax(as_patients if by_rows else as_features))
    others = [name for i, name in enumerate(matrix.labels.columns) if i != best and name]
    if text := [name for name in others if (n_features if by_rows else n_patients)([name])]:
        raise UserError(f"{matrix.name} has text instead of numbers in column {listed(text)}.")
    note("patients are in", "rows" if by_rows else "columns")
    if others:
        note("columns that are not measurements", listed(others))
    if by_rows:
        return labels[best], matrix.columns, matrix.values
    # A gene without a symbol goes by its next label, such as its Entrez id.
    names = [next(filter(None, row), "") for row in zip(labels[best], *labels, strict=True)]
    return matrix.columns, names, matrix.values.T


def _clean_features(
    names: list[str], values: np.ndarray, file: str, note: Note
) -> tuple[pd.Index, np.ndarray]:
    features = pd.Index([unicodedata.normalize("NFC", name) for name in names], dtype=object)
    keep = np.array([name != "" and column_key(name) not in _NOT_FEATURES for name in names])
    if not keep.all():
        note("dropped: unnamed, totals or outcomes", listed(map(repr, features[~keep])))
    if not keep.any():
        raise UserError(f"{file} has no features, only {listed(map(repr, features))}.")
    repeated = np.flatnonzero(features.duplicated(keep=False) & keep)
    keep &= ~features.duplicated()
    if keep.all():
        return features, values
    kept = values[:, keep]
    if len(repeated):
        copies = pd.DataFrame(values[:, repeated].T, features[repeated], dtype=float)
        means = copies.replace(-np.inf, np.inf).groupby(level=0).mean()  # inf - inf would be a gap.
        kept[:, features[keep].get_indexer(means.index)] = means.to_numpy().T
        note("repeated features, averaged", listed(means.index))
    return features[keep], kept


def _filled_rows(
    values: np.ndarray, samples: list[str], features: pd.Index, file: str
) -> np.ndarray:
    """Which samples have any value. Infinities are refused."""
    filled = np.zeros(len(values), dtype=bool)
    step = max(_BLOCK_CELLS // len(values), 1)
    for start in range(0, len(features), step):
        block = values[:, start : start + step]
        filled |= ~np.isnan(block).all(axis=1)
        if np.isinf(block).any():
            cells = np.argwhere(np.isinf(block))[:3]
            places = listed(f"{features[start + j]} of {samples[i]}" for i, j in cells)
            raise UserError(
                f"{file} has infinite values, such as {places}. Empty these cells to have them "
                "imputed; if they are logarithms of zero, give the values before the logarithm."
            )
    return filled


def _choose_samples(
    ids: list[str], filled: np.ndarray, values: np.ndarray, owners: Owners, file: str, note: Note
) -> pd.DataFrame:
    chosen: dict[str, int] = {}
    dropped: dict[str, list[str]] = {}
    keys, ranks = owners.keys(ids), [sample_rank(id) for id in ids]
    for row in sorted(range(len(ids)), key=lambda row: (ranks[row], ids[row])):
        if not ids[row] or ids[row].casefold() in TOTALS:
            reason = "samples without an id"
        elif not is_tumour(ids[row]):
            reason = "samples of normal tissue"
        elif not filled[row]:
            reason = "samples without any value"
        elif (first := chosen.setdefault(keys[row], row)) == row:
            continue
        elif ranks[first] != ranks[row] or np.array_equal(values[first], values[row], True):
            reason = "further samples of a patient"
        else:
            raise UserError(f"{file} has {ids[row]} twice, with different values. Keep one.")
        dropped.setdefault(reason, []).append(ids[row])
    for reason, names in dropped.items():
        note(f"dropped: {reason}", f"{len(names)}: {listed(names)}")
    if not chosen:
        raise UserError(f"{file} has no usable sample, only {listed(dropped)}.")
    rows = list(chosen.values())
    return pd.DataFrame({"id": [ids[row] for row in rows], "row": rows}, pd.Index(chosen, object))
