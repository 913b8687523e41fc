"""Matrices of measurements as files hold them, before it is known which side is the patients."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from survproto.errors import UserError, listed
from survproto.formats import limits
from survproto.formats.cells import Notation, as_text, is_word, tidy
from survproto.formats.labels import LABEL_COLUMNS, SYMBOL_COLUMNS, column_key
from survproto.formats.rows import RowStream, open_rows, read_parquet, reading

_HEAD_ROWS = 20


@dataclass(frozen=True, eq=False)
class Matrix:
    """Numbers with labels on both sides.

    Attributes:
        name: The file, for messages.
        labels: The columns that describe rows instead of holding numbers, the likeliest first.
        columns: The names of the other columns.
        values: ``(n_rows, n_columns)`` float32.
        oriented: Whether rows are known to be samples.
    """

    name: str
    labels: pd.DataFrame
    columns: list[str]
    values: np.ndarray
    oriented: bool = False

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str) -> Self:
        """A frame of samples by features, indexed by id."""
        limits.check_shape(name, *frame.shape)
        if frame.empty:
            raise UserError(f"{name} is empty.")
        labels = pd.DataFrame({"": [as_text(id) for id in frame.index]}, dtype=object)
        columns = [as_text(column) for column in frame.columns]
        return cls(name, labels, columns, _frame_values(frame, labels[""].tolist(), name), True)


def read_matrix(path: Path, decimal: str | None = None) -> Matrix:
    """Read a matrix of any format."""
    with reading(path):
        if path.suffix.lower() == ".parquet":
            return _from_columns(read_parquet(path, matrix=True), str(path))
        return _from_stream(open_rows(path, decimal, matrix=True), str(path))


def _from_stream(stream: RowStream, name: str) -> Matrix:
    width, first = len(stream.header), next(stream.blocks)
    described, measured = _split_columns(stream.header, first[: _HEAD_ROWS * width], name)
    columns = [stream.header[column] for column in measured]
    labels: list[np.ndarray] = []
    values = bytearray()  # Grows in place, where joining a list of arrays would double the memory.
    for cells in chain([first], stream.blocks):
        starts = np.arange(0, len(cells), width)[:, None]
        text = [cell.strip() for cell in cells.take((starts + described).ravel()).to_pylist()]
        labels.append(np.array(text, dtype=object).reshape(len(starts), -1))
        place = partial(_place, name, labels[-1][:, 0], columns)
        values += _single(
            stream.notation.parse(cells.take((starts + measured).ravel()), place)
        ).data
    names = [stream.header[column] for column in described]
    frame = pd.DataFrame(np.concatenate(labels), columns=names, dtype=object)
    return Matrix(name, frame, columns, np.frombuffer(values, np.float32).reshape(len(frame), -1))


def _from_columns(frame: pd.DataFrame, name: str) -> Matrix:
    if frame.empty:
        raise UserError(f"{name} is empty.")
    header = [as_text(column) for column in frame.columns]
    head = pa.array(map(as_text, frame.head(_HEAD_ROWS).to_numpy(object).ravel()), pa.string())
    described, measured = _split_columns(header, head, name)
    labels = frame.iloc[:, described].astype(object).map(as_text).rename(columns=as_text)
    values = _frame_values(frame.iloc[:, measured], labels.iloc[:, 0].tolist(), name)
    return Matrix(name, labels, [header[column] for column in measured], values)


def _split_columns(header: list[str], head: pa.Array, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the columns that describe rows, the likeliest first, and of the others."""
    words = is_word(tidy(head)).reshape(-1, len(header))
    text = (words == 1).sum(axis=0) > (words == 0).sum(axis=0)
    keys = [column_key(column) for column in header]
    named = np.array([key in LABEL_COLUMNS for key in keys])
    rows = head.to_numpy(zero_copy_only=False).reshape(words.shape)
    labelled = named.any() or any(len(set(cells)) == len(rows) for cells in rows.T[text])
    described = text | named
    described[0] |= not (header[0] and labelled)  # Ids may be numbers.
    order = sorted(
        np.flatnonzero(described),
        key=lambda i: (keys[i] not in SYMBOL_COLUMNS, not named[i], not text[i]),
    )
    measured = np.flatnonzero(~described)
    if 2 * text.sum() > len(header) + 10 or not len(measured):
        raise UserError(
            f"{name} is not a matrix of numbers: it has text in {listed(np.array(header)[text])}. "
            "If it is no view, leave it out with dataset.views."
        )
    names = [header[column] for column in measured if header[column]]
    numbers = not (is_word(tidy(pa.array(names, pa.string()))) == 1).any()
    if numbers and (len(set(names)) < len(names) or not all(map(str.isdigit, names))):
        raise UserError(f"{name} has no header: its first full row holds {listed(names)}.")
    return np.array(order), measured


def _frame_values(frame: pd.DataFrame, rows: list[str], name: str) -> np.ndarray:
    if all(map(pd.api.types.is_numeric_dtype, set(frame.dtypes))):
        with np.errstate(over="ignore"):
            return _single(frame.to_numpy(np.float32, na_value=np.nan))
    cells = frame.astype(dict.fromkeys(frame.select_dtypes(bool), float)).to_numpy(object).ravel()
    place = partial(_place, name, rows, list(frame.columns))
    values = Notation().parse(pa.array(map(as_text, cells), pa.string()), place)
    return _single(values).reshape(frame.shape)


def _single(values: np.ndarray) -> np.ndarray:
    """A float32 copy. Adding zero turns -0 into 0, as a spreadsheet would."""
    with np.errstate(over="ignore"):  # What overflows is refused later, as infinite.
        return np.add(values, 0, dtype=np.float32)


def _place(name: str, rows: list[str] | np.ndarray, columns: list[str], position: int) -> str:
    row, column = divmod(position, len(columns))
    return f"{name}, row {rows[row]!r}, column {columns[column]!r}"
