"""Matrices of measurements as files hold them, before it is known which side is the patients."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survproto.errors import UserError, listed
from survproto.formats import limits
from survproto.formats.cells import Notation, as_text, is_word, tidy
from survproto.formats.files import Source, read_parquet, reading
from survproto.formats.labels import (
    FEW_ROWS,
    LABEL_COLUMNS,
    SYMBOL_COLUMNS,
    TEXT_COLUMNS,
    column_key,
)
from survproto.formats.rows import RowStream, open_rows

_HEAD_ROWS = 20


@dataclass(frozen=True, eq=False)
class Matrix:
    """Numbers with labels on both sides.

    Attributes:
        name: The file, for messages.
        labels: The columns that describe rows instead of holding numbers. The one that most likely
            names the rows comes first.
        columns: The names of the other columns.
        values: ``(n_rows, n_columns)`` float32.
        oriented: Whether the rows are known to be the samples.
        text_rows: The rows that hold words and no number, by position. They are NaN in ``values``.
        absent_is_zero: Whether a feature that the file does not mention is 0, as in a list of
            mutations. Otherwise it was not measured.
        notes: What a format's reader chose or left out, as facts for the account.
    """

    name: str
    labels: pd.DataFrame
    columns: list[str]
    values: np.ndarray
    oriented: bool = False
    text_rows: dict[int, list[str]] = field(default_factory=dict)
    absent_is_zero: bool = False
    notes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_samples(
        cls, name: str, samples: Sequence[str], features: Sequence[str], values: np.ndarray
    ) -> Self:
        """A matrix whose rows are known to be the samples."""
        return cls(name, pd.DataFrame({"": samples}, dtype=object), list(features), values, True)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str) -> Self:
        """A frame of samples by features, indexed by id."""
        limits.check_shape(name, *frame.shape)
        if frame.empty:
            raise UserError(f"{name} is empty.")
        samples, features = ([as_text(label) for label in axis] for axis in frame.axes)
        return cls.of_samples(name, samples, features, _frame_values(frame, samples, name))


def read_matrix(file: Source | Path) -> Matrix:
    """Read a plain matrix from delimited text, a sheet or Parquet."""
    source = file if isinstance(file, Source) else Source(file)
    with reading(source):
        if source.suffix == ".parquet":
            return _from_columns(read_parquet(source.path, matrix=True), str(source))
        stream = open_rows(source, matrix=True)
        return read_values(stream, *_split_columns(stream.header, stream.first, stream.name))


def read_values(
    stream: RowStream, described: Sequence[int] | np.ndarray, numeric: Sequence[int] | np.ndarray
) -> Matrix:
    """Read the rest of a file, given the positions of its labels and of its numbers."""
    described, numeric = np.asarray(described), np.asarray(numeric)
    if not len(numeric):
        raise UserError(f"{stream.name} has no column of values.")
    columns = [stream.header[column] for column in numeric]
    labels: list[np.ndarray] = []
    text_rows: dict[int, list[str]] = {}
    values = bytearray()  # Grows in place, where joining a list of arrays would double the memory.
    for block in stream.blocks:
        cells, names = stream.pick(block, numeric), stream.text(block, described)
        place = partial(_place, stream.name, names[:, 0], columns)
        try:
            numbers = stream.notation.parse(cells, place)
        except UserError:
            words = is_word(tidy(cells)).reshape(len(names), -1)
            text = ((words == 1).sum(axis=1) > 1) & ~(words == 0).any(axis=1)
            rows = stream.text(block, numeric)[text].tolist()
            text_rows |= zip(np.flatnonzero(text) + sum(map(len, labels)), rows, strict=True)
            cells = pc.if_else(np.repeat(text, len(columns)), None, cells)
            numbers = stream.notation.parse(cells, place)
        labels.append(names)
        values += _float32(numbers).data
    header = [stream.header[column] for column in described]
    frame = pd.DataFrame(np.concatenate(labels), columns=header, dtype=object)
    array = np.frombuffer(values, np.float32).reshape(len(frame), -1)
    return Matrix(stream.name, frame, columns, array, text_rows=text_rows)


def text_columns(width: int, cells: pa.Array) -> np.ndarray:
    """Which columns hold more words than numbers in the first rows of these cells."""
    words = is_word(tidy(cells[: _HEAD_ROWS * width])).reshape(-1, width)
    return (words == 1).sum(axis=0) > (words == 0).sum(axis=0)


def first_cells(frame: pd.DataFrame) -> pa.Array:
    """The first rows of a frame as a flat array of text."""
    return pa.array(map(as_text, frame.head(_HEAD_ROWS).to_numpy(object).ravel()), pa.string())


def _from_columns(frame: pd.DataFrame, name: str) -> Matrix:
    if frame.empty:
        raise UserError(f"{name} is empty.")
    header = [as_text(column) for column in frame.columns]
    described, numeric = _split_columns(header, first_cells(frame), name)
    labels = frame.iloc[:, described].astype(object).map(as_text).rename(columns=as_text)
    values = _frame_values(frame.iloc[:, numeric], labels.iloc[:, 0].tolist(), name)
    return Matrix(name, labels, [header[column] for column in numeric], values)


def _split_columns(header: list[str], cells: pa.Array, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the columns that describe rows, the likeliest first, and of the others."""
    text = text_columns(len(header), cells)
    keys = [column_key(column) for column in header]
    named = np.array([key in LABEL_COLUMNS for key in keys])
    rows = cells[: _HEAD_ROWS * len(header)].to_numpy(zero_copy_only=False).reshape(-1, len(header))
    whole = all(map(str.isdigit, rows[:, 0]))
    distinct = any(len(set(column)) == len(rows) for column in rows.T[text])
    labelled = named.any() or (distinct and (len(rows) >= FEW_ROWS or not whole))
    described = text | named | np.isin(keys, TEXT_COLUMNS)
    described[0] |= not (header[0] and labelled)  # Ids may be numbers.
    order = sorted(
        np.flatnonzero(described),
        key=lambda i: (keys[i] not in SYMBOL_COLUMNS, not named[i], not text[i]),
    )
    numeric = np.flatnonzero(~described)
    if 2 * text.sum() > len(header) + 10 or not len(numeric):
        raise UserError(
            f"{name} is not a matrix of numbers: it has text in {listed(np.array(header)[text])}. "
            "If it is no view, leave it out with dataset.views."
        )
    if not header[0] and text[0] and keys[1] in SYMBOL_COLUMNS and not text[1] and any(rows[:, 1]):
        raise UserError(
            f"The header of {name} is one cell out of step with its rows: {header[1]!r} stands "
            "above numbers. Give every column a name."
        )
    names = [header[column] for column in numeric if header[column]]
    numbers = not (is_word(tidy(pa.array(names, pa.string()))) == 1).any()
    if numbers and (len(set(names)) < len(names) or not all(map(str.isdigit, names))):
        raise UserError(f"{name} has no header: its first full row holds {listed(names)}.")
    return np.array(order), numeric


def _frame_values(frame: pd.DataFrame, rows: list[str], name: str) -> np.ndarray:
    if all(map(pd.api.types.is_numeric_dtype, set(frame.dtypes))):
        with np.errstate(over="ignore"):
            return _float32(frame.to_numpy(np.float32, na_value=np.nan))
    cells = frame.astype(dict.fromkeys(frame.select_dtypes(bool), float)).to_numpy(object).ravel()
    place = partial(_place, name, rows, list(frame.columns))
    values = Notation().parse(pa.array(map(as_text, cells), pa.string()), place)
    return _float32(values).reshape(frame.shape)


def _float32(values: np.ndarray) -> np.ndarray:
    """A float32 copy. Adding zero turns -0 into 0, as a spreadsheet would."""
    with np.errstate(over="ignore"):  # What overflows is refused later, as infinite.
        return np.add(values, 0, dtype=np.float32)


def _place(name: str, rows: list[str] | np.ndarray, columns: list[str], position: int) -> str:
    row, column = divmod(position, len(columns))
    return f"{name}, row {rows[row]!r}, column {columns[column]!r}"
