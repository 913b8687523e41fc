"""Tables with a row per patient or sample: outcomes, clinical columns and folds."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from survproto.data.assembly.names import is_clinical_name, names_an_id
from survproto.data.ids import Owners, is_barcode, patient_key
from survproto.errors import UserError, listed
from survproto.formats.cells import Notation, as_text, is_word, tidy
from survproto.formats.dates import is_date
from survproto.formats.labels import (
    FEW_ROWS,
    PATIENT_COLUMNS,
    SAMPLE_COLUMNS,
    SUBJECT_COLUMNS,
    TOTALS,
    column_key,
    counts_rows,
    holds_row_numbers,
)
from survproto.formats.tables import Table

# Adds a fact and its value to the account.
Note = Callable[[str, object], None]


def counted(names: Iterable[object], limit: int = 5) -> str:
    """The value of a fact about what was dropped, as in ``3: P1, P2, P3``.

    Reports show only the count, because the names may be those of patients.
    """
    names = list(names)
    return f"{len(names)}: {listed(names, limit)}"


@dataclass(frozen=True, eq=False)
class PatientTable:
    """Columns of text, with an id for each row.

    Attributes:
        name: The file, for messages.
        cells: The columns other than ids.
        patients: Each row's patient as the file spells them, else its sample; empty if neither.
        samples: Each row's sample, else its patient.
        notation: How the file writes numbers.
        id_columns: The columns that the ids came from.
    """

    name: str
    cells: pd.DataFrame
    patients: np.ndarray
    samples: np.ndarray
    notation: Notation
    id_columns: tuple[str, ...] = ()

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str) -> Self:
        """A frame that is indexed by id."""
        ids = np.array([as_text(id) for id in frame.index], dtype=object)
        table = Table.from_frame(frame, name)
        return cls(name, table.cells, ids, ids, table.notation)

    def find(self, name: str) -> str | None:
        """The column of this name, or else of this name in another case or punctuation."""
        return name if name in self.cells else _find(self.cells, [column_key(name)])

    def text(self, column: str) -> pd.Series:
        """A column's tidy text, with ``None`` for gaps."""
        return pd.Series(tidy(pa.array(self._raw(column), pa.string())).to_pylist(), dtype=object)

    def without(self, column: str, pattern: re.Pattern[str]) -> Self:
        """The table of this one column, with a pattern such as a unit removed from its cells."""
        return replace(self, cells=self.cells[[column]].map(lambda cell: pattern.sub("", cell)))

    def numbers(self, column: str, *, whole: bool = False, minus_inf: bool = False) -> np.ndarray:
        """A column as float64, with NaN for gaps. Other text and infinities are refused.

        Args:
            column: Its name.
            whole: Whether the numbers are usually whole, as in ``Notation``.
            minus_inf: Whether to let -Inf pass, which R gives as the maximum of no values.
        """

        def place(row: int) -> str:
            return f"{self.name}, row {self.samples[row]!r}, column {column!r}"

        notation = replace(self.notation, whole=whole)
        values = notation.parse(pa.array(self._raw(column), pa.string()), place)
        if (infinite := np.isposinf(values) if minus_inf else np.isinf(values)).any():
            raise UserError(f"{place(int(infinite.argmax()))}: the value is infinite.")
        return values

    def _raw(self, column: str) -> list[str]:
        copies = self.cells[[column]]
        if (copies.to_numpy() != copies.to_numpy()[:, :1]).any():
            raise UserError(f"{self.name} has different columns that are all named {column!r}.")
        return copies.iloc[:, 0].tolist()


def find_ids(table: Table, id_column: str | None = None) -> PatientTable:
    """Find a table's ids in ``id_column``, else under a usual name, else by their values."""
    cells = table.cells
    sample = _find(cells, SAMPLE_COLUMNS)
    patient = _find(cells, [column_key(id_column)] if id_column else []) or _patients(cells, sample)
    if patient and sample and column_key(sample) == "id" and counts_rows(_cells(cells, sample)):
        sample = None  # This id only numbers the rows.
    columns = [column for column in (patient, sample) if column] or [_likely_ids(table)]
    first, last = (_cells(cells, column) for column in (columns[0], columns[-1]))
    patients, samples = np.where(first == "", last, first), np.where(last == "", first, last)
    if not any(patients):
        raise UserError(f"{table.name} has no ids in its column {columns[0]!r}.")
    # A sample column that several patients share holds something else, such as the tissue.
    if pd.Series(map(patient_key, patients)).groupby(samples).nunique().max() > 1:
        samples, columns = patients, columns[:1]
    keep = np.array([id.casefold() not in TOTALS for id in patients], dtype=bool)
    cells = cells.loc[keep, ~cells.columns.isin([*columns, ""])].reset_index(drop=True)
    return PatientTable(
        table.name, cells, patients[keep], samples[keep], table.notation, tuple(columns)
    )


def stack(tables: Sequence[PatientTable]) -> PatientTable:
    """The rows of several tables in one. A column that a table lacks is empty in its rows."""
    if len(tables) == 1:
        return tables[0]
    parts = [table.cells.loc[:, ~table.cells.columns.duplicated()] for table in tables]
    return PatientTable(
        " with ".join(dict.fromkeys(table.name for table in tables)),
        pd.concat(parts, ignore_index=True).astype(object).fillna(""),
        np.concatenate([table.patients for table in tables]),
        np.concatenate([table.samples for table in tables]),
        tables[0].notation,
        tuple(column for table in tables for column in table.id_columns),
    )


def row_keys(table: PatientTable, owners: Owners) -> pd.Index:
    """The patient key of each row; empty for a row without an id."""
    named = table.patients != table.samples
    keys = [patient_key(id) for id in table.patients]
    return pd.Index(np.where(named, keys, owners.keys(table.patients)), dtype=object)


def collapse(rows: pd.DataFrame, table: PatientTable) -> pd.DataFrame:
    """One row for each patient key in the index. Repeats must agree wherever both have a value."""
    groups = rows[rows.index != ""].groupby(level=0)
    conflicts = groups.nunique().gt(1)
    if conflicts.any(axis=None):
        ids = pd.Series(table.patients, rows.index).groupby(level=0).first()
        raise UserError(
            f"{table.name} has rows that disagree on {listed(rows.columns[conflicts.any()])} for "
            f"{listed(ids[conflicts.index[conflicts.any(axis=1)]])}. Keep one row per patient."
        )
    return groups.first()


def no_overlap(name: str, ids: Iterable[str], others: Iterable[str]) -> UserError:
    """The error for a file whose ids match no patient."""
    return UserError(
        f"{name} shares no patient with the other files. It has {listed(ids, 3)}; they have "
        f"{listed(others, 3)}. If these are samples, add a table samples.csv (sample,patient); "
        "if the ids are in another column, set dataset.id_column."
    )


def _find(cells: pd.DataFrame, keys: Iterable[str]) -> str | None:
    columns = {column_key(name): name for name in sorted(cells.columns)}
    return next((columns[key] for key in keys if key in columns), None)


def _cells(cells: pd.DataFrame, column: str) -> Any:
    return cells[[column]].to_numpy()[:, 0]


def _share(cells: pd.DataFrame, column: str, other: str) -> float:
    """The share of a column's values that another column has too."""
    return np.isin(_cells(cells, column), _cells(cells, other)).mean()


def _patients(cells: pd.DataFrame, sample: str | None) -> str | None:
    """The column of patient ids that has a usual name. TCGA barcodes are preferred to other ids."""

    def has_barcodes(column: str) -> bool:
        return any(map(is_barcode, _cells(cells, column)[:20]))

    usual, others = (
        [column for key in keys if (column := _find(cells, [key]))]
        for keys in (PATIENT_COLUMNS, SUBJECT_COLUMNS)
    )
    fallback = usual if sample and has_barcodes(sample) else usual + others
    return next(filter(has_barcodes, usual + others), next(iter(fallback), None))


def _likely_ids(table: Table) -> str:
    """The first column of distinct words, or else the first column that is not row numbers."""
    cells = table.cells
    first = cells.columns[0]
    numbered = holds_row_numbers(first, _cells(cells, first))
    # Among a few patients any column of words may be distinct, such as their sex.
    few = len(cells) < FEW_ROWS
    n_searched = 1 + numbered if few and first and not is_clinical_name(first) else None
    for name, column in cells.iloc[:, :n_searched].items():
        words = is_word(tidy(pa.array(column.tolist(), pa.string()))) == 1
        distinct = column[words].nunique() > 0.9 * len(column)
        if distinct and not is_date(column[words].iloc[0]) and not is_clinical_name(str(name)):
            return str(name)
    if not numbered:
        return first
    whole = [
        str(name)
        for name, column in cells.iloc[:, 1:].items()
        if column.is_unique and column.str.isdigit().all()
    ]
    if named := [name for name in whole if names_an_id(name)]:
        return named[0]
    # Ids that are mostly among the row numbers would match the wrong patients unnoticed.
    rivals = [
        name
        for name in whole
        if not is_clinical_name(name)
        and (name == cells.columns[1] or (not few and _share(cells, name, first) > 0.5))
    ]
    if rivals:
        raise UserError(
            f"{table.name}: the ids may be in the column {rivals[0]!r}, or be the row numbers "
            f"before it. Set dataset.id_column={rivals[0]}, or name the first column 'patient'."
        )
    return first
