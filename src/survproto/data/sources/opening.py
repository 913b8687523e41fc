"""Opening the files of a folder as views and tables."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from survproto.data.assembly.joining import (
    TABLES,
)
from survproto.data.assembly.names import is_clinical_name, names_an_id
from survproto.data.assembly.outcomes.endpoints import OutcomeFormat
from survproto.data.assembly.patient_tables import PatientTable, find_ids, stack
from survproto.data.ids import patient_key
from survproto.data.sources.discovery import Listing, is_unreadable, label, usual_role
from survproto.errors import UserError
from survproto.formats.adapters import gdc_cart, open_named_format, read_clinical_table
from survproto.formats.files import Source, reading
from survproto.formats.labels import ID_COLUMNS, column_key
from survproto.formats.matrices import Matrix, read_matrix
from survproto.formats.tables import Table, read_header, read_table

T = TypeVar("T")
_FIRST_CELL = re.compile(r'\s*"?([^\t,;"]*)')


class _NoClinicalDataError(UserError):
    """A file holds a matrix and nothing else."""


class FolderReader:
    """Opens the files of a listing.

    Attributes:
        matrices: For each view, a function that reads it.
        origins: The name of the file of each view and table.
        embedded: The tables of samples that the views' own files hold.
        plain_views: The files of the views that are in no named format.
        faults: Why some views' files could not be opened.
    """

    def __init__(
        self, listing: Listing, format: OutcomeFormat, id_column: str | None, covariates: list[str]
    ) -> None:
        self.listing, self.format, self.id_column = listing, format, id_column
        self.covariates = covariates
        self.named_keys = set(map(column_key, [*format.named_columns, *covariates]))
        self.matrices: dict[str, Callable[[], Matrix]] = {}
        self.origins: dict[str, str] = {}
        self.embedded: list[Table] = []
        self.plain_views: list[Source] = []
        self.faults: list[UserError] = []

    def open_views(self, asked: Sequence[str], model_views: Sequence[str]) -> None:
        """Find every view. A file's faults are raised only if its view is read.

        Args:
            asked: The views that the user or a saved model names.
            model_views: The views of a saved model.
        """
        files = {role: source for role, source in self.listing.files.items() if role not in TABLES}
        if len(files) == len(model_views) == 1 and not usual_role(next(iter(files))):
            # A file that is named after its patients holds the model's only view.
            files = dict(zip(model_views, files.values(), strict=True))
        if "cohort" in files and "cohort" not in asked and "survival" not in self.listing.files:
            files.setdefault("omics", files.pop("cohort"))  # The account has a subject "cohort".
        for role, source in files.items():
            try:
                _check_readable(source)
                contents = (
                    None
                    if len(source.sheets()) > 1
                    else open_named_format(source, self.listing.platforms)
                )
            except UserError as error:
                self.faults.append(error)
                self._add(role, partial(_raise, error), label(source))
                continue
            if contents is None:
                self.plain_views.append(source)
                self._add(role, partial(self._choose_sheet, source, read_matrix), label(source))
                continue
            self.embedded += contents.tables
            keeps_name = role in asked or usual_role(role)
            free = contents.usual_name not in ("", *files, *self.matrices)
            own_name = contents.usual_name if free and not keeps_name else role
            for name, read in contents.matrices.items():
                self._add(name or own_name, read, label(source))
        cart = gdc_cart.open_cart(self.listing.sample_files, self.listing.sample_sheets)
        self.embedded += cart.tables
        for name, read in cart.matrices.items():
            view = f"gdc_{name}" if name in self.matrices else name
            self._add(view, read, f"the GDC's {name} files")

    def read_tables(self) -> dict[str, PatientTable]:
        """The tables by role. Without a file of outcomes, the first table that has them serves."""
        tables: dict[str, PatientTable] = {}
        by_file: dict[str, PatientTable] = {}
        for role in (role for role in TABLES if role in self.listing.files):
            source = self.listing.files[role]
            if str(source) not in by_file:
                _check_readable(source)
                is_view = str(source) in map(str, self.plain_views)
                read = self._clinical_part if is_view else self._table
                by_file[str(source)] = self._choose_sheet(
                    source, read, self._has_outcomes, _has_ids
                )
            tables[role], self.origins[role] = by_file[str(source)], label(source)
        main = tables.get("survival") or tables.get("clinical")
        embedded = [self._linked(table, main) for table in self.embedded]
        candidates = [tables[role] for role in ("clinical", "samples") if role in tables]
        has_outcomes = "survival" in tables or any(map(self._has_outcomes, candidates + embedded))
        if not has_outcomes or (self.covariates and "clinical" not in tables):
            for source in (source for source in self.plain_views if str(source) not in by_file):
                try:
                    embedded.append(
                        self._choose_sheet(source, self._clinical_part, self._has_outcomes)
                    )
                except UserError as error:
                    self.faults += [] if isinstance(error, _NoClinicalDataError) else [error]
        if embedded:
            tables["embedded"] = stack(embedded)
        others = (tables[role] for role in ("clinical", "embedded", "samples") if role in tables)
        if "survival" not in tables and (table := next(filter(self._has_outcomes, others), None)):
            tables["survival"] = table
        return tables

    def raise_first_fault(self) -> None:
        """Refuse a file that could not be opened, since the outcomes may be in it."""
        if self.faults:
            raise self.faults[0]

    def _add(self, view: str, read: Callable[[], Matrix], origin: str) -> None:
        if view in self.matrices:
            raise UserError(
                f"Both {self.origins[view]} and {origin} hold the view {view}. Keep one of them."
            )
        self.matrices[view], self.origins[view] = read, origin

    def _has_outcomes(self, table: PatientTable) -> bool:
        return self.format.columns(table) is not None

    def _table(self, source: Source) -> PatientTable:
        return find_ids(read_clinical_table(source), self.id_column)

    def _linked(self, table: Table, other: PatientTable | None) -> PatientTable:
        """A table of samples. The other table may know them by a column such as their title."""
        own = find_ids(table, self.id_column)
        known = set(map(patient_key, [*other.patients, *other.samples])) if other else set()
        if known and known.isdisjoint(map(patient_key, [*own.patients, *own.samples])):
            for name, column in own.cells.items():
                is_text = not column.str.fullmatch(r"[\d.]*").all()
                if is_text and column.map(patient_key).isin(known).mean() > 0.5:
                    return find_ids(table, str(name))
        return own

    def _is_clinical(self, name: str) -> bool:
        return column_key(name) in self.named_keys or is_clinical_name(name)

    def _clinical_part(self, source: Source) -> PatientTable:
        """The outcomes and clinical data of a file that also holds a matrix, either way round."""

        def is_wanted(position: int, name: str, text: bool) -> bool:
            is_id = column_key(name) in (*ID_COLUMNS, column_key(self.id_column or "id"))
            return (
                position == 0
                or text
                or is_id
                or (position == 1 and names_an_id(name))
                or self._is_clinical(name)
            )

        if any(map(self._is_clinical, read_header(source)[1:])):
            return find_ids(read_table(source, is_wanted), self.id_column)
        with reading(source):
            lines = source.lines() if source.head else ()
            if any(self._is_clinical(_FIRST_CELL.findall(line[:80])[0]) for line in lines):
                return find_ids(read_table(source, rows=self._is_clinical).transposed())
        raise _NoClinicalDataError(
            f"{source} has no column or row of outcomes or clinical data. Name the outcomes with "
            "dataset.time_column and dataset.event_column."
        )

    def _choose_sheet(
        self, source: Source, read: Callable[[Source], T], *tests: Callable[[T], bool]
    ) -> T:
        """Read a file, or the one sheet of a workbook that can be read and passes the tests."""
        sheets = source.sheets()
        if len(sheets) == 1:
            return read(sheets[0])
        results = {}
        for sheet in sheets:
            try:
                results[sheet] = read(sheet)
            except UserError:
                continue
        for test in tests:
            results = {
                sheet: result for sheet, result in results.items() if test(result)
            } or results
        if len(results) != 1:
            return read(source)  # This refuses the workbook and names its sheets.
        self.listing.unused += [label(sheet) for sheet in sheets if sheet not in results]
        return next(iter(results.values()))


def _has_ids(table: PatientTable) -> bool:
    return any(map(names_an_id, table.id_columns))


def _check_readable(source: Source) -> None:
    if is_unreadable(source):
        raise UserError(
            f"{source} is in a format that survproto does not read. Save its table as CSV, as with "
            "R's write.csv, or leave it out with dataset.views."
        )


def _raise(error: UserError) -> Matrix:
    raise error
