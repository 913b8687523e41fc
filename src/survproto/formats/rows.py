"""The one reader of files: text and Excel as a header and blocks of cells, Parquet as a frame."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from survproto.errors import UserError, listed
from survproto.formats import limits
from survproto.formats.cells import Notation, as_text
from survproto.formats.headers import find_header, find_separator, without_comments

WORKBOOKS = (".xlsx", ".xls", ".ods")
_ROWS = pa.list_(pa.string())
_CHUNK_CHARACTERS = 2_000_000
_HEAD_ROWS = 100
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, CalamineError)


@dataclass(frozen=True)
class RowStream:
    """A file that is being read.

    Attributes:
        header: The column names.
        blocks: The rows below it, some thousands of cells at a time, row after row in one array.
        notation: How the file writes numbers.
    """

    header: list[str]
    blocks: Iterator[pa.Array]
    notation: Notation


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a file fails to be read into messages."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise UserError(f"{path} has a quotation mark out of place: {error}") from error
    except MemoryError as error:
        raise UserError(f"{path} does not fit in the free memory.") from error
    except _DAMAGE as error:
        raise UserError(f"{path} cannot be read: {error}") from error


def read_parquet(path: Path, *, matrix: bool) -> pd.DataFrame:
    """Read a Parquet file, with its index, if it has one, as the first column."""
    metadata = pq.read_metadata(path)
    limits.check_shape(path, metadata.num_rows, metadata.num_columns, matrix=matrix)
    limits.check_unpacked(path, metadata.num_rows * metadata.num_columns)
    frame = pd.read_parquet(path)
    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        return frame
    return frame.copy().reset_index(names=[name or "" for name in frame.index.names])


def open_rows(path: Path, decimal: str | None, *, matrix: bool) -> RowStream:
    """Find the header of a text file or workbook. Read the rest inside ``reading``."""
    if path.suffix.lower() in WORKBOOKS:
        separator, blocks = "", iter([_workbook_rows(path)])
    else:
        separator, blocks = _text_rows(path)
    first = next(blocks)
    head = [[cell.strip() for cell in row] for row in first[:_HEAD_ROWS].to_pylist()]
    header, start = find_header(head, path)
    body = _regular(chain([first[start:]], blocks), len(header), path, matrix)
    return RowStream(header, body, Notation(decimal, semicolons=separator == ";"))


def _workbook_rows(path: Path) -> pa.Array:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.check_unpacked(path, sum(member.file_size for member in archive.infolist()))
    with CalamineWorkbook.from_path(path) as book:
        sheets = [book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names]
    tables = [sheet for sheet in sheets if sheet.height > 2 and sheet.width > 1] or sheets[:1]
    if len(tables) > 1:
        names = listed(sheet.name for sheet in tables)
        raise UserError(f"{path} has a table in each of the sheets {names}. Keep one per file.")
    rows = ([as_text(cell) for cell in row] for row in tables[0].to_python())
    return pa.array([row for row in rows if any(row)], _ROWS)


def _text_rows(path: Path) -> tuple[str, Iterator[pa.Array]]:
    """The separator, and blocks of the rows that are not empty."""
    chunks = _line_chunks(path)
    first = without_comments(next(chunks, []))
    separator = find_separator(first[:_HEAD_ROWS], path)
    return separator, (_split(lines, separator) for lines in chain([first], chunks))


def _line_chunks(path: Path) -> Iterator[list[str]]:
    packed = path.suffix.lower() == ".gz"
    if packed:
        with path.open("rb") as raw:  # The last four bytes declare the size, modulo 4 GiB.
            raw.seek(max(path.stat().st_size - 4, 0))
            limits.check_unpacked(path, int.from_bytes(raw.read(), "little"))
    n_characters = n_lines = 0
    with (
        path.open("rb") as raw,
        io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if packed else raw, "utf-8-sig") as stream,
    ):
        while text := stream.read(_CHUNK_CHARACTERS):
            # Two more lines, so that even the widest header comes with a row of data.
            text += _line(stream, path) + _line(stream, path)
            if text.count('"') % 2:
                text += _quoted_rest(stream, path)
            n_characters, n_lines = n_characters + len(text), n_lines + text.count("\n")
            limits.check_unpacked(path, n_characters, raw.tell())
            limits.check_shape(path, n_lines, 1)
            yield [line for line in text.replace("\0", "").split("\n") if line.strip(" \t,;")]


def _line(stream: IO[str], path: Path) -> str:
    line = stream.readline(limits.LINE_CHARACTERS)
    if len(line) == limits.LINE_CHARACTERS:
        raise UserError(f"{path} has a line of over {limits.LINE_CHARACTERS:,} characters.")
    return line


def _quoted_rest(stream: IO[str], path: Path) -> str:
    """The lines up to the end of a quoted cell that has line breaks."""
    text = ""
    while len(text) < csv.field_size_limit() and (line := _line(stream, path)):
        text += line
        if line.count('"') % 2:
            break
    return text


def _split(lines: list[str], separator: str) -> pa.Array:
    if separator == " ":
        lines = [line.strip() for line in lines]
    text = "\n".join(lines)
    quoted = "".join(text.split('"')[1::2])
    if not lines or separator in quoted or "\n" in quoted or '""' in text or text.count('"') % 2:
        rows = csv.reader(
            (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
        )
        return pa.array([row for row in rows if any(map(str.strip, row))], _ROWS)
    # No quotation mark protects anything, so Arrow can split the lines, four times as fast.
    bare = pa.array(text.replace('"', "").split("\n"))
    return (
        pc.ascii_split_whitespace(bare) if separator == " " else pc.split_pattern(bare, separator)
    )


def _regular(
    blocks: Iterator[pa.Array], width: int, path: Path, matrix: bool
) -> Iterator[pa.Array]:
    """Flatten blocks of rows, after checking that each row has a cell for every column."""
    n_rows = 0
    for rows in blocks:
        n_rows += len(rows)
        limits.check_shape(path, n_rows, width, matrix=matrix)
        uneven = np.flatnonzero(rows.value_lengths().to_numpy() != width)
        for row in (rows[int(position)].as_py() for position in uneven):
            if len(row) < width or any(map(str.strip, row[width:])):
                raise UserError(
                    f"{path}: the row that starts with {row[0][:60]!r} has {len(row)} cells, but "
                    f"the header has {width}. Is the file cut short, or a separator inside a cell?"
                )
        if len(rows):
            yield (pc.list_slice(rows, 0, width) if len(uneven) else rows).flatten()
    if not n_rows:
        raise UserError(f"{path} has no rows of data below its header.")
