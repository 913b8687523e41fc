"""Deciding what each file in a cohort's folder is: a view, a table, or something not used."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from survproto.data.assembly.joining import TABLES
from survproto.errors import UserError, listed
from survproto.formats.adapters import cbioportal, gdc_cart, gdc_clinical, geo
from survproto.formats.files import WORKBOOKS, Source, reading

_READABLE = (
    ".csv",
    ".tsv",
    ".txt",
    ".tab",
    ".gct",
    ".maf",
    ".parquet",
    ".h5mu",
    ".h5ad",
    *WORKBOOKS,
)
# These hold data in a form that survproto does not read.
UNREADABLE = (
    ".rda",
    ".rds",
    ".rdata",
    ".mat",
    ".h5",
    ".hdf5",
    ".loom",
    ".gctx",
    ".mtx",
    ".feather",
    ".npy",
    ".npz",
    ".pkl",
    ".sav",
    ".dta",
    ".sas7bdat",
    ".xpt",
    ".bz2",
    ".xz",
)
_NO_DATA = re.compile(
    r"meta_(?!data)|(readme|licen[cs]e|manifest|notes|md5sums?)\b|gdc_manifest|.*\.(tar|json)\b|.*probemap"
    r"|.*\.(zip|tgz|bak|old|orig|tmp|log|md|ya?ml|py|r|sh|png|jpe?g|svg|pdf|docx?|pptx?|html?|xml|seg|gmt|gtf|bed|summary)(\.gz)?$"
    r"|human\.grch.*\.annot\b|.*(cnv_dnacopy|cnv_segment|segment_cnv|allele_cnv|sdrf)"
)
# How the benchmark, MLOmics, Xena, cBioPortal, GDC, LinkedOmics and the papers' authors name files.
_ROLES = {
    "samples": r"clinical_samples?$|^(sample_?)?meta_?data$|^(col|p)data$|^sample_?(info|sheet)$",
    "survival": r"survival|^outcomes?$",
    "clinical": r"clinical|phenotype|clin\.merged|tcga-cdr",
    "mirna": r"mirna|mirseq",
    "mrna": r"[_.]mrna|exp$|^data_(expression|rna_seq)|hiseqv2|\.(star|htseq)_|__rnaseq"
    r"|\.rnaseq(v2)?__",
    "methylation": r"methy$|^data_methylation|humanmethylation|\.methylation",
    "cnv": r"_cnv$|^data_cna$|gistic2|\.gene-level_",
    "rppa": r"_rppa",
    "mutation": r"^data_mutations|\.somaticmutation|_snv$",
}


@dataclass
class Listing:
    """The files of a cohort.

    Attributes:
        files: The file or sheet of each view and table.
        sample_files: The files of a GDC cart, which hold one sample each.
        sample_sheets: The cart's sample sheets.
        platforms: GEO platform tables.
        unused: The names of all other files, sheets and folders.
    """

    files: dict[str, Source] = field(default_factory=dict)
    sample_files: list[Source] = field(default_factory=list)
    sample_sheets: list[Source] = field(default_factory=list)
    platforms: list[Source] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)


def find_files(folder: Source, named: Mapping[str, str | Path], views: Sequence[str]) -> Listing:
    """Give each file its role. A view goes by its usual name, or else by its file's name.

    Args:
        folder: The cohort's folder or its only file, with the settings to read files with.
        named: The files that the user assigned to views and tables.
        views: The views that are asked for. A file of such a name is that view.
    """
    if not folder.path.exists():
        raise UserError(f"{folder} is not a folder. dataset.path names a cohort's folder.")
    root = folder.path if folder.path.is_dir() else folder.path.parent
    listing = Listing({role: _named_file(folder, root / name) for role, name in named.items()})
    if platform := listing.files.pop("platform", None):
        listing.platforms.append(platform)
    taken = {source.path for source in (*listing.files.values(), *listing.platforms)}
    with reading(folder):
        candidates = _data_files(folder, taken, listing)
    asked = {view.casefold(): view for view in views}
    stems = {source: _stem(source) for source in candidates}
    spare = cbioportal.spare_files(set(stems.values())) - asked.keys()
    readable = {stem for source, stem in stems.items() if not is_unreadable(source)}
    claims: dict[str, list[Source]] = defaultdict(list)
    for source, stem in stems.items():
        if stem in spare or (is_unreadable(source) and stem in readable):
            listing.unused.append(label(source))
        else:
            claims[asked.get(stem) or usual_role(stem) or stem].append(source)
    for role, rivals in claims.items():
        exact = [source for source in rivals if stems[source] == role.casefold()]
        if role not in named and len(exact or rivals) == 1:
            listing.files[role] = (exact or rivals)[0]
        elif role not in named and (exact or role in TABLES):
            raise UserError(
                f"{folder} has several files for {role}: {listed(map(label, rivals))}. "
                f"Keep one, or choose with dataset.files='{{{role}:FILE}}'."
            )
        for source in (source for source in rivals if source is not listing.files.get(role)):
            if role in TABLES or listing.files.setdefault(stems[source], source) is not source:
                listing.unused.append(label(source))
    return listing


def usual_role(stem: str) -> str | None:
    """The view or table that a file of this name usually holds."""
    if stem in (*TABLES, *_ROLES):
        return stem
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, stem)), None)


def label(source: Source) -> str:
    """A file's name, with its sheet if it has been chosen."""
    return str(Path(source.path.name, source.sheet))


def is_unreadable(source: Source) -> bool:
    """Whether a file holds data in a format that is not read."""
    return source.path.name.lower().removesuffix(".gz").endswith(UNREADABLE)


def _named_file(folder: Source, path: Path) -> Source:
    """A file, or a sheet that is named as in ``study.xlsx/Outcomes``."""
    if not (path.parent.suffix.lower() in WORKBOOKS and path.parent.is_file()):
        return replace(folder, path=path)
    sheets = {sheet.sheet: sheet for sheet in replace(folder, path=path.parent).sheets()}
    if path.name not in sheets:
        raise UserError(f"{path.parent} has no sheet {path.name!r}, only {listed(sheets, 20)}.")
    return sheets[path.name]


def _data_files(folder: Source, taken: set[Path], listing: Listing) -> list[Source]:
    """The files and sheets that may be views or tables. The others go into the listing."""
    paths = sorted(folder.path.iterdir()) if folder.path.is_dir() else [folder.path]
    paths = [path for path in paths if path not in taken and path.name[0] not in ".~"]
    # A cart unpacks into a folder for each file, and its clinical table into another.
    has_sheet = any("sample_sheet" in path.name for path in paths)
    inner = {
        path: [
            f
            for f in sorted(path.rglob("*"))
            if gdc_cart.is_sample_file(f) or f.name == "clinical.tsv"
        ]
        for path in paths
        if path.is_dir() and (has_sheet or gdc_cart.is_cart_folder(path))
    }
    paths += [file for files in inner.values() for file in files if file not in taken]
    found: list[Source] = []
    for path in paths:
        source, name = replace(folder, path=path), path.name.casefold()
        if path.is_dir():
            is_read = inner.get(path) or any(file.is_relative_to(path) for file in taken)
            listing.unused += [] if is_read else [f"{path.name}/"]
        elif gdc_cart.is_sample_file(path):
            listing.sample_files.append(source)
        elif geo.PLATFORM_FILE.match(name):
            listing.platforms.append(source)
        elif _NO_DATA.match(name) or not _may_hold_data(source):
            listing.unused.append(path.name)
        elif "sample" in name and "sheet" in name and gdc_cart.is_sample_sheet(source):
            listing.sample_sheets.append(source)
        elif gdc_clinical.is_other_table(source):
            listing.unused += [] if name.startswith("follow_up") else [path.name]
        else:
            found += _by_sheet(source, listing)
    return found


def _by_sheet(source: Source, listing: Listing) -> list[Source]:
    """The sheets of a workbook that holds a whole cohort, or else the file itself."""
    if source.suffix not in WORKBOOKS or usual_role(_stem(source)):
        return [source]
    sheets = source.sheets()
    if len(sheets) < 2 or not any(usual_role(_stem(sheet)) for sheet in sheets):
        return [source]
    notes = [
        s for s in sheets if re.match(r"(?i)note|read ?me|legend|info|key|dictionary", s.sheet)
    ]
    listing.unused += map(label, notes)
    return [sheet for sheet in sheets if sheet not in notes]


def _may_hold_data(source: Source) -> bool:
    """Whether a file has the extension of data, or none, or is a table under a name with a dot."""
    unpacked = Path(source.path.name.lower().removesuffix(".gz"))
    if unpacked.suffix in ("", *_READABLE, *UNREADABLE) or source.suffix == ".gz":
        return True
    with source.path.open("rb") as file:
        start = file.read(4096)
    is_text = b"\0" not in start and not start.startswith((b"%PDF", b"<", b"{"))
    return is_text and (b"\t" in start or start.count(b",") + start.count(b";") > start.count(b" "))


def _stem(source: Source) -> str:
    """The name of a sheet, or of a file without its extensions, in lower case."""
    unpacked = Path(source.path.name.casefold().removesuffix(".gz"))
    known = unpacked.suffix in (*_READABLE, *UNREADABLE)
    return source.sheet.casefold() or (unpacked.stem if known else unpacked.name)
