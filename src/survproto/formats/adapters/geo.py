"""The Gene Expression Omnibus: a series matrix, with gene symbols from its platform's table."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice, takewhile

import pandas as pd

from survproto.errors import UserError, listed
from survproto.formats.cells import Notation
from survproto.formats.contents import Contents
from survproto.formats.files import Source, reading, split_line
from survproto.formats.labels import column_key
from survproto.formats.matrices import Matrix, read_values
from survproto.formats.rows import open_rows
from survproto.formats.tables import Table

PLATFORM_FILE = re.compile(r"(?i)gpl\d+([-_]\d+|_family|_full)?\.|gse\d+_family\.soft")
_METADATA = re.compile(r'\s*"?[!^#]')
_SYMBOLS = ("gene symbol", "genesymbol", "symbol", "ilmn gene", "gene assignment", "orf")
_VIEWS = {"methylation": "methylation", "non-coding": "mirna", "expression profiling": "mrna"}


def is_series_matrix(source: Source) -> bool:
    """Whether the file opens with GEO's lines about a series or its samples."""
    return any(re.match(r'(?i)\s*"?!(series|sample)_', line) for line in source.head[:10])


def open_series(source: Source, platforms: Sequence[Source]) -> Contents:
    """The matrix, and a table of each sample's title, source and characteristics."""
    lines = source.lines()
    rows: list[tuple[str, list[str]]] = []
    for line in lines:
        label, *cells_of_samples = split_line(line)
        rows.append((column_key(label), cells_of_samples))
        if rows[-1][0] == "id ref":
            break
    fields = dict(reversed(rows))
    accessions = list(filter(None, fields.get("sample geo accession") or fields.get("id ref", [])))
    if not accessions:
        raise UserError(f"{source} lacks GEO's line !Sample_geo_accession. Download it again.")
    samples = [{"sample": id} for id in accessions]
    for key, row in rows:
        for sample, cell in zip(samples, row, strict=False):
            if key in ("sample title", "sample source name ch1"):
                sample[key.removeprefix("sample ").removesuffix(" ch1")] = cell
            elif key.startswith("sample characteristics"):
                # A sample that lacks a characteristic has the next one in its place.
                for tag, value in _characteristics(cell):
                    sample.setdefault(tag, value)
    cells = pd.DataFrame(samples, dtype=object).fillna("")
    has_values = not _METADATA.match(next(lines, "!"))
    if not has_values and "title" in cells and cells["title"].is_unique:
        # A sequencing series keeps its counts in another file, which names samples either way.
        cells = pd.concat([cells, cells.assign(sample=cells["title"])], ignore_index=True)
        if not any(re.match("patient|subject|case", column_key(name)) for name in cells):
            cells["patient"] = cells["title"]
    table = Table(str(source), cells, Notation(source.decimal))
    if not has_values:
        return Contents({}, [table])
    accession = fields.get("sample platform id", [""])[0]
    kind = " ".join(fields.get("series type", ["expression profiling"])).casefold()
    name = next((view for words, view in _VIEWS.items() if words in kind), "")
    read = partial(_read, source, len(rows) - 1, _platform_of(accession, platforms))
    return Contents({"": read}, [table], name)


def _characteristics(cell: str) -> list[tuple[str, str]]:
    """The ``tag: value`` pairs of a cell.

    Older series write ``tag=value``, put several pairs in a cell, or put a heading before the tag,
    as in ``Clinical info: Stage: 2``.
    """
    mark = ":" if ":" in cell else "="
    pattern = re.compile(rf"((?:[^{mark}(]|\([^)]*\))+){mark}(.*)")
    for parts in (*(re.split(rf"{end}(?![^(]*\))", cell.rstrip(end)) for end in ";,"), [cell]):
        pairs = [(m[1].strip(), m[2].strip()) for m in map(pattern.fullmatch, parts) if m]
        if len(pairs) == len(parts) > 1:
            return pairs
    inner = (pair for _, value in pairs if ": " in value for pair in _characteristics(value))
    return [*pairs, *inner]


def _platform_of(accession: str, platforms: Sequence[Source]) -> Source | None:
    """The table that has this platform's accession in its name, or else one that names no other."""
    named = {p: re.findall(r"GPL\d+", p.path.name.upper()) for p in platforms}
    fitting = [p for p in platforms if accession.upper() in named[p]]
    fitting = fitting or [p for p in platforms if not (accession and named[p])]
    return fitting[0] if fitting else None


def _read(source: Source, start: int, platform: Source | None) -> Matrix:
    with reading(source):
        rows = open_rows(
            source, matrix=True, only=lambda i, line: i >= start and not _METADATA.match(line)
        )
        matrix = read_values(rows, [0], range(1, len(rows.header)))
    if platform is None:
        return matrix
    with reading(platform):
        symbols = _symbols(platform)
    probes = matrix.labels.iloc[:, 0]
    genes = probes.map(symbols)
    known = genes.notna().to_numpy()
    if not known.any():
        raise UserError(
            f"{platform} names no gene for the probes of {source}, such as {listed(probes, 3)}. "
            "Use the table of the series' own platform, or remove it to keep the probes."
        )
    notes = {"gene symbols": f"{known.sum()} of {len(known)} probes, from {platform.path.name}"}
    labels = pd.DataFrame({"gene": genes[known]}).reset_index(drop=True)
    return Matrix(matrix.name, labels, matrix.columns, matrix.values[known], notes=notes)


def _symbols(platform: Source) -> dict[str, str]:
    """The gene symbol of each probe that has one."""
    lines = takewhile(lambda line: "!platform_table_end" not in line[:30].lower(), platform.lines())
    rows = (split_line(line) for line in lines if not _METADATA.match(line))
    headers = (list(map(column_key, row)) for row in islice(rows, 10))
    keys = next((keys for keys in headers if set(keys) & set(_SYMBOLS)), [])
    column = next((keys.index(key) for key in _SYMBOLS if key in keys), None)
    if column is None:
        raise UserError(
            f"{platform} has no column of gene symbols. Name that column "
            "'Gene Symbol', or remove the file to keep the probes."
        )
    symbols = {}
    for row in rows:
        # Affymetrix puts /// between genes, and "accession // symbol // ..." in gene_assignment.
        genes = [gene.split("//") for gene in "".join(row[column : column + 1]).split("///")]
        names = dict.fromkeys(parts[min(1, len(parts) - 1)].strip() for parts in genes)
        if name := " /// ".join(name for name in names if name.strip("-") not in ("", "NA")):
            symbols[row[keys.index("id") if "id" in keys else 0]] = name
    return symbols
