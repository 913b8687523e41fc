"""A cohort folder: which file is what, and reading it."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from survproto.data.assembly.joining import TABLES, Features, assemble, choose_views
from survproto.data.assembly.outcomes import OutcomeFormat
from survproto.data.assembly.patient_tables import PatientTable, find_ids
from survproto.data.cohort import Cohort, Fact
from survproto.errors import UserError, listed
from survproto.formats import limits
from survproto.formats.labels import column_key
from survproto.formats.matrices import Matrix, read_matrix
from survproto.formats.rows import WORKBOOKS, reading
from survproto.formats.tables import read_table

_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".gct", ".parquet", ".h5mu", *WORKBOOKS)
_IGNORED = re.compile(r"[.~]|meta_|(readme|licen[cs]e|manifest|notes)\b|.*\.(tar|json)\b")
# How the benchmark, MLOmics, Xena, cBioPortal, GDC and the papers' authors name their files.
_ROLES = {
    "samples": r"clinical_samples?$",
    "survival": r"survival|^outcomes?$",
    "clinical": r"clinical|phenotype",
    "mirna": r"mirna",
    "mrna": r"[_.]mrna|exp$|^data_expression|hiseqv2",
    "methylation": r"methy$|^data_methylation|humanmethylation",
    "cnv": r"_cnv$|^data_cna$|gistic2",
    "rppa": r"_rppa",
}
_DECIMALS = {None: None, "point": ".", "comma": ","}


@dataclass(frozen=True)
class FolderFormat(OutcomeFormat):
    """Where a folder departs from the usual names.

    Attributes:
        files: The file of a view or of one of ``TABLES``, relative to the folder.
        id_column: The column of patient ids, in the tables that have it.
        decimal: ``point`` or ``comma``, where the numbers do not show it.
    """

    files: Mapping[str, str] | None = None
    id_column: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            kind = Mapping if name in ("files", "event_coding") else str
            parts = value if name == "time_column" and isinstance(value, list | tuple) else [value]
            if value is not None and not all(isinstance(part, kind) for part in parts):
                expected = "text" if kind is str else "a mapping, as in {key:value}"
                raise UserError(f"dataset.{name} must be {expected}, not {value!r}.")
        if self.decimal not in _DECIMALS:
            raise UserError(f"dataset.decimal must be point or comma, not {self.decimal!r}.")


def read_folder(
    path: Path,
    folder_format: FolderFormat,
    *,
    views: Sequence[str] | None,
    covariates: Collection[str],
    complete: bool,
    features: Features,
    scoring: bool,
    optional_views: bool = False,
) -> Cohort:
    """Read a cohort folder, or one MuData file.

    With ``optional_views``, those of ``views`` that the folder lacks are passed over.
    """
    decimal = _DECIMALS[folder_format.decimal]
    files = _find_files(path, folder_format.files or {}, [*(views or ()), *(features or ())])
    if scoring:
        files.pop("folds", None)
    paths = {files[role] for role in TABLES if role in files}
    read = {
        file: find_ids(read_table(file, decimal), folder_format.id_column) for file in sorted(paths)
    }
    tables = {role: read[files[role]] for role in TABLES if role in files}
    id_keys = {column_key(column) for table in read.values() for column in table.id_columns}
    if folder_format.id_column and read and column_key(folder_format.id_column) not in id_keys:
        raise UserError(f"dataset.id_column: no table in {path} has {folder_format.id_column!r}.")
    matrices: dict[str, Callable[[], Matrix]] = {}
    for view, file in files.items():
        if file.suffix.lower() == ".h5mu":
            modalities, observations = _read_mudata(file)
            matrices |= modalities
            tables.setdefault("clinical", observations)
        elif view not in TABLES:
            matrices[view] = partial(read_matrix, file, decimal)

    if "clinical" in tables and folder_format.columns(tables["clinical"]):
        tables.setdefault("survival", tables["clinical"])
    if "survival" not in tables and not scoring:
        raise UserError(
            f"{path} has no outcomes. Add survival.csv (patient,time,event), name another file "
            "with dataset.files='{survival:FILE}', or name columns of the clinical table with "
            "dataset.time_column and dataset.event_column."
        )
    if optional_views:
        views = [view for view in views or () if view in matrices] or views
    chosen = choose_views(path, list(matrices), views, features, scoring)
    cohort = assemble(
        path.resolve().name.removesuffix(".h5mu"),
        {view: matrices[view] for view in chosen},
        tables,
        outcome_format=folder_format,
        covariates=covariates,
        complete=complete,
        features=features,
        scoring=scoring,
    )
    unused = matrices.keys() - chosen
    facts = (Fact("files", "not used" if r in unused else r, f.name) for r, f in files.items())
    return replace(cohort, account=(*facts, *cohort.account))


def _find_files(path: Path, named: Mapping[str, str], views: Sequence[str]) -> dict[str, Path]:
    """The file of each view and table. A view goes by its usual name, else by its file's."""
    if path.suffix.lower() == ".h5mu" and path.is_file():
        return {"mudata": path}
    if not path.is_dir():
        raise UserError(f"{path} is not a folder. dataset.path names a cohort's folder.")
    files = {role: path / str(name) for role, name in named.items()}
    asked = {view.casefold(): view for view in views}
    claims: dict[str, list[Path]] = {}
    with reading(path):
        for file in sorted(path.iterdir()):
            if file.is_dir() or file in files.values() or not (stem := _stem(file)):
                continue
            usual = (role for role, pattern in _ROLES.items() if re.search(pattern, stem))
            claims.setdefault(asked.get(stem) or next(usual, stem), []).append(file)
    for role, rivals in claims.items():
        exact = [file for file in rivals if _stem(file) == role.casefold()]
        if role in TABLES and role in named:
            continue
        if role not in named and len(exact or rivals) == 1:
            files[role] = (exact or rivals)[0]
        elif role not in named and (exact or role in TABLES):
            raise UserError(
                f"{path} has several files for {role}: {listed(file.name for file in rivals)}. "
                f"Keep one, or choose with dataset.files='{{{role}:FILE}}'."
            )
        if role not in TABLES:
            spare = (file for file in rivals if file != files.get(role))
            files |= {_stem(file): file for file in spare if _stem(file) not in files}
    return files


def _stem(file: Path) -> str:
    """A data file's name in lower case without its extensions; empty for any other file."""
    name = file.name.casefold()
    unpacked = Path(name.removesuffix(".gz"))
    if _IGNORED.match(name):
        return ""
    if unpacked.suffix in _SUFFIXES:
        return unpacked.stem
    return unpacked.name if name.endswith(".gz") or not unpacked.suffix else ""


def _read_mudata(path: Path) -> tuple[dict[str, Callable[[], Matrix]], PatientTable]:
    """Each modality as a view, and ``obs`` as the clinical table."""
    try:
        import mudata
    except ImportError as error:
        raise UserError(f"To read {path}: pip install 'survproto[mudata]'") from error

    def read(name: str, shape: tuple[int, int]) -> Matrix:
        limits.check_shape(path, *shape)
        with reading(path):
            return Matrix.from_frame(mudata.read_h5ad(path, name).to_df(), f"{path}, {name}")

    with reading(path), mudata.set_options(pull_on_update=False):
        data = mudata.read_h5mu(path, backed="r")
        data.file.close()
    matrices: dict[str, Callable[[], Matrix]] = {
        name: partial(read, name, modality.shape) for name, modality in data.mod.items()
    }
    return matrices, PatientTable.from_frame(data.obs, str(path))
