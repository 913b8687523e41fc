"""Deciding which side of a matrix holds the samples, and which of its labels are their ids."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from survproto.data.assembly.names import names_an_id
from survproto.data.assembly.patient_tables import Note, counted, no_overlap
from survproto.data.assembly.samples import patient_keys
from survproto.data.features import feature_key
from survproto.data.ids import Owners
from survproto.errors import UserError, listed
from survproto.formats.cells import as_text
from survproto.formats.labels import holds_row_numbers
from survproto.formats.matrices import Matrix

_FEW_ROWS = 2000


def orient(
    matrix: Matrix, ids: pd.Series, owners: Owners, expected: Sequence[str], note: Note
) -> Matrix:
    """The matrix with a row for each sample, whose id is the first label.

    Args:
        matrix: The numbers as read.
        ids: The patients of the outcomes, indexed by key.
        owners: What the tables say about the samples.
        expected: The features of a saved model.
        note: Receives what was chosen and dropped.
    """
    patients, features = set(ids.index), set(map(feature_key, expected))

    def n_patients(names: list[str]) -> int:
        return len(patients.intersection(patient_keys(names, patients, owners))) if patients else 0

    def n_features(names: list[str]) -> int:
        return len(features.intersection(map(feature_key, names))) if features else 0

    matrix = _without_row_numbers(matrix, n_patients)
    labels = [column.tolist() for _, column in matrix.labels.items()]
    # Where the columns hold most patients, the first rows are enough to show a second set of ids.
    n_rows = _FEW_ROWS if 2 * n_patients(matrix.columns) > len(patients) else None
    as_patients = [n_patients(names[:n_rows]) for names in labels]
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
        raise no_overlap(matrix.name, sides, ids)
    if 2 * min(in_rows, in_columns) > max(in_rows, in_columns):
        raise UserError(
            f"{matrix.name} has patient ids both in its rows and in its columns, so either could "
            "be the patients. Give the features names that differ from the ids."
        )
    by_rows = in_rows > in_columns
    fits = list(zip(as_patients, map(_like_ids, matrix.labels.columns, labels), strict=True))
    best = fits.index(max(fits)) if by_rows else int(np.argmax(as_features))
    others = [i for i in range(len(labels)) if i != best]
    text_columns = [name for name in matrix.labels.columns[others] if name]
    text_rows = [labels[best][row] for row in matrix.text_rows]
    if wrong := [name for name in text_columns if (n_features if by_rows else n_patients)([name])]:
        raise UserError(f"{matrix.name} has text instead of numbers in column {listed(wrong)}.")
    if wrong := [name for name in text_rows if by_rows or n_features([name])]:
        raise UserError(f"{matrix.name} has text instead of numbers in row {listed(wrong)}.")
    note("patients are in", "rows" if by_rows else "columns")
    if text_columns or text_rows:
        note(
            "dropped: columns or rows that are not measurements", counted(text_columns + text_rows)
        )
    if by_rows:
        return replace(matrix, labels=matrix.labels.iloc[:, [best, *others]])
    # A gene without a symbol goes by its next label, such as its Entrez id.
    names = [next(filter(None, row), "") for row in zip(labels[best], *labels, strict=True)]
    described = [matrix.columns, *matrix.text_rows.values()]
    about = pd.DataFrame(described, ["", *text_rows], dtype=object).T
    if not text_rows:
        return Matrix(matrix.name, about, names, matrix.values.T)
    kept = np.delete(np.arange(len(names)), list(matrix.text_rows))
    return Matrix(matrix.name, about, [names[i] for i in kept], matrix.values[kept].T)


def _like_ids(name: str, cells: list[str]) -> tuple[bool, bool]:
    """Ranks the labels of new patients, whom no outcomes name: by name, then as whole numbers."""
    return names_an_id(name), all(map(str.isdigit, cells)) and not holds_row_numbers(name, cells)


def _without_row_numbers(matrix: Matrix, n_patients: Callable[[list[str]], int]) -> Matrix:
    """Drop a column of row numbers where another column names the rows. It may hold numbers too."""
    labels = matrix.labels
    counters = np.array([holds_row_numbers(str(n), cells.tolist()) for n, cells in labels.items()])
    if not counters.any():
        return matrix
    row_numbers = labels.iloc[:, counters.argmax()].tolist()
    others = labels.loc[:, ~counters]
    if any(names_an_id(str(n)) or n_patients(cells.tolist()) for n, cells in others.items()):
        return replace(matrix, labels=others)
    numbers = list(map(as_text, matrix.values[:, 0]))
    distinct = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    if not distinct or len(matrix.columns) == 1 or n_patients(matrix.columns[:1]):
        return matrix
    least = max(n_patients(row_numbers), len(numbers) / 2, 5)
    if not (names_an_id(matrix.columns[0]) or n_patients(numbers) >= least):
        return matrix
    labels = pd.concat([pd.Series(numbers, name=matrix.columns[0], dtype=object), others], axis=1)
    return replace(matrix, labels=labels, columns=matrix.columns[1:], values=matrix.values[:, 1:])
