"""Opening a file: text and the sheets of workbooks become lines, and Parquet becomes a frame."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from survproto.errors import UserError, listed
from survproto.formats import limits
from survproto.formats.cells import as_text
from survproto.formats.labels import column_key

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
HEAD_LINES = 100
_CHUNK_CHARACTERS = 2_000_000
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, CalamineError)


@dataclass(frozen=True, eq=False)
class Source:
    """A file, or one sheet of a workbook, with the settings that it is read with.

    Attributes:
        path: The file.
        decimal: The decimal mark, or ``None`` to find it from the numbers.
        encoding: The encoding of a text file, or ``None`` for UTF-8.
        sheet: The name of the sheet, once one has been chosen.
        sheet_lines: The rows of that sheet as tab-separated lines.
    """

    path: Path
    decimal: str | None = None
    encoding: str | None = None
    sheet: str = ""
    sheet_lines: list[str] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        return str(self.path / self.sheet)

    @property
    def suffix(self) -> str:
        """The file's last extension, in lower case."""
        return self.path.suffix.lower()

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not empty. A Parquet file has none."""
        with reading(self):
            return [] if self.suffix == ".parquet" else list(islice(self.lines(), HEAD_LINES))

    def header_line(self, *keys: str) -> int | None:
        """The position of the first line that has all these column keys among its first cells."""
        wanted = set(keys)
        for position, line in enumerate(self.head):
            found = keys[0].split()[0] in line[:20_000].lower()
            if found and wanted <= set(map(column_key, re.split(r"[\t,;]", line[:20_000]))):
                return position
        return None

    def lines(self) -> Iterator[str]:
        """The lines that are not empty."""
        return chain.from_iterable(self.chunks())

    def chunks(self) -> Iterator[list[str]]:
        """The lines that are not empty, a few megabytes at a time."""
        if self.suffix not in WORKBOOKS:
            return _text_chunks(self.path, self.encoding or "utf-8-sig")
        sheets = self.sheets()
        if len(sheets) > 1:
            raise UserError(
                f"{self} has a table in each of the sheets {listed(one.sheet for one in sheets)}. "
                f"Choose one, as in dataset.files='{{NAME:{self.path.name}/{sheets[0].sheet}}}'."
            )
        return iter([sheets[0].sheet_lines])

    def sheets(self) -> list[Self]:
        """Each sheet of a workbook that holds a table. Any other file stands for itself."""
        if self.sheet or self.suffix not in WORKBOOKS:
            return [self]
        with reading(self):
            if zipfile.is_zipfile(self.path):
                with zipfile.ZipFile(self.path) as archive:
                    limits.check_unpacked(self.path, sum(m.file_size for m in archive.infolist()))
            with CalamineWorkbook.from_path(self.path) as book:
                found = [
                    book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names
                ]
        tables = [sheet for sheet in found if sheet.height > 1 and sheet.width > 1] or found[:1]
        return [replace(self, sheet=s.name, sheet_lines=_as_lines(s.to_python())) for s in tables]


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn the ways in which a file can fail to be read into messages."""
    try:
        yield
    except UnicodeError as error:
        raise UserError(
            f"{name} is not {getattr(error, 'encoding', 'valid').upper()} text. Save it as "
            "'CSV UTF-8', or name its encoding, as in dataset.encoding=cp1252."
        ) from error
    except csv.Error as error:
        raise UserError(f"{name} has a quotation mark out of place: {error}") from error
    except MemoryError as error:
        raise UserError(f"{name} does not fit in the free memory.") from error
    except _DAMAGE as error:
        raise UserError(f"{name} cannot be read: {error}") from error


def read_parquet(path: Path, *, matrix: bool) -> pd.DataFrame:
    """Read a Parquet file. Its index, if it has one, becomes the first column."""
    metadata = pq.read_metadata(path)
    limits.check_shape(path, metadata.num_rows, metadata.num_columns, matrix=matrix)
    limits.check_unpacked(path, metadata.num_rows * metadata.num_columns)
    frame = pd.read_parquet(path)
    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        return frame
    return frame.copy().reset_index(names=[name or "" for name in frame.index.names])


def split_line(line: str) -> list[str]:
    """The cells of one line, for formats whose lines do not all belong to one table."""
    bare = re.sub(r'"[^"]*"', "", line)
    if "\t" in bare:  # These formats do not escape a quotation mark inside a cell.
        return [cell.strip().strip('"').strip() for cell in line.split("\t")]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=max(",;", key=bare.count)))]


def _as_lines(rows: Sequence[Sequence[object]]) -> list[str]:
    def quoted(value: object) -> str:
        text = as_text(value)
        return '"' + text.replace('"', '""') + '"' if re.search('["\t\n]', text) else text

    return [line for row in rows if (line := "\t".join(map(quoted, row))).strip()]


def _text_chunks(path: Path, encoding: str) -> Iterator[list[str]]:
    packed = path.suffix.lower() == ".gz"
    if packed:
        with path.open("rb") as raw:  # The last four bytes declare the size, modulo 4 GiB.
            raw.seek(max(path.stat().st_size - 4, 0))
            limits.check_unpacked(path, int.from_bytes(raw.read(), "little"))
    n_characters = n_lines = 0
    with (
        path.open("rb") as raw,
        io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if packed else raw, encoding) as stream,
    ):
        while text := stream.read(_CHUNK_CHARACTERS):
            # Two more lines, so that even the widest header comes with a row of data.
            text += _line(stream, path) + _line(stream, path)
            if text.count('"') % 2:
                text += _rest_of_quoted_cell(stream, path)
            n_characters, n_lines = n_characters + len(text), n_lines + text.count("\n")
            limits.check_unpacked(path, n_characters, raw.tell())
            limits.check_shape(path, n_lines, 1)
            lines = text.replace("\0", "").removeprefix("\ufeff").split("\n")
            yield [line for line in lines if line.strip(" \t,;")]


def _line(stream: IO[str], path: Path) -> str:
    line = stream.readline(limits.LINE_CHARACTERS)
    if len(line) == limits.LINE_CHARACTERS:
        raise UserError(f"{path} has a line of over {limits.LINE_CHARACTERS:,} characters.")
    return line


def _rest_of_quoted_cell(stream: IO[str], path: Path) -> str:
    """The lines up to the end of a quoted cell that has line breaks in it."""
    text = ""
    while len(text) < csv.field_size_limit() and (line := _line(stream, path)):
        text += line
        if line.count('"') % 2:
            break
    return text
