"""Tables with a row per patient or sample: outcomes, clinical columns and folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from survproto.data.ids import Owners, patient_key, sample_key
from survproto.errors import UserError, listed
from survproto.formats.cells import Notation, as_text, is_word, tidy
from survproto.formats.labels import PATIENT_COLUMNS, SAMPLE_COLUMNS, TOTALS, column_key
from survproto.formats.tables import Table

# Adds a fact and its value to the account.
Note = Callable[[str, object], None]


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

    def numbers(self, column: str, *, whole: bool = False) -> np.ndarray:
        """A column as float64, with NaN for gaps. Other text and infinities are refused."""

        def place(row: int) -> str:
            return f"{self.name}, row {self.samples[row]!r}, column {column!r}"

        notation = replace(self.notation, whole=whole)
        values = notation.parse(pa.array(self._raw(column), pa.string()), place)
        if np.isinf(values).any():
            raise UserError(f"{place(int(np.isinf(values).argmax()))}: the value is infinite.")
        return values

    def _raw(self, column: str) -> list[str]:
        copies = self.cells[[column]]
        if (copies.to_numpy() != copies.to_numpy()[:, :1]).any():
            raise UserError(f"{self.name} has different columns that are all named {column!r}.")
        return copies.iloc[:, 0].tolist()


def find_ids(table: Table, id_column: str | None = None) -> PatientTable:
    """Find a table's ids: in ``id_column``, in a usually named column, or in the first unique."""
    cells = table.cells
    named = [column_key(id_column)] if id_column else []
    found = [_find(cells, names) for names in ([*named, *PATIENT_COLUMNS], SAMPLE_COLUMNS)]
    columns = [column for column in found if column is not None] or [_likely_ids(cells)]
    first, last = (cells[[column]].to_numpy()[:, 0] for column in (columns[0], columns[-1]))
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


def find_owners(tables: Iterable[PatientTable]) -> Owners:
    """Learn whose each sample is from every table that has both kinds of id."""
    owners: dict[str, str] = {}
    for table in tables:
        for sample, patient in zip(table.samples, table.patients, strict=True):
            key = patient_key(patient)
            if patient_key(sample) != key and owners.setdefault(sample_key(sample), key) != key:
                raise UserError(
                    f"{table.name} gives sample {sample} to a second patient, {patient}."
                )
    return Owners(owners)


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


def _likely_ids(cells: pd.DataFrame) -> str:
    """The first column, unless it holds numbers or repeats and another holds distinct words."""
    for name, column in cells.items():
        words = is_word(tidy(pa.array(column.tolist(), pa.string()))) == 1
        if column[words].nunique() > 0.9 * len(column):
            return str(name)
    return cells.columns[0]
