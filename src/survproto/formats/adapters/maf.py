"""Lists of mutations: the Mutation Annotation Format (MAF), and Xena's shorter form of it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from survproto.errors import UserError
from survproto.formats import limits
from survproto.formats.contents import Contents
from survproto.formats.files import Source, reading
from survproto.formats.labels import column_key
from survproto.formats.matrices import Matrix
from survproto.formats.tables import read_table

# The columns of the sample, the gene and the mutation's effect.
_LAYOUTS = (
    ("tumor sample barcode", "hugo symbol", "variant classification"),
    ("sample", "gene", "effect"),
    ("sample id", "gene", "effect"),
)
# The classes that cBioPortal leaves out because they change no protein, and their Sequence
# Ontology terms, which Xena uses.
_SILENT = re.compile(
    r"silent|intron|igr|rna|[35] ?(utr|flank)|(synonymous|intron|intergenic|[35] prime utr"
    r"|(up|down)stream gene|non coding transcript( exon)?|stop retained) variant"
)
_SEQUENCED = re.compile(r'(?i)"?(?:#sequenced_samples|case_list_ids):(.*)')


def open_file(source: Source) -> Contents | None:
    """A view that is 1 where a sample has a mutation that changes the gene's protein."""
    return Contents({"": partial(read, [source])}) if _layout(source) else None


def read(sources: Sequence[Source]) -> Matrix:
    """One view of the mutations in all these files."""
    calls = pd.concat([_calls(source) for source in sources])
    effects = calls["effect"].unique()
    silent = [e for e in effects if all(_SILENT.fullmatch(column_key(x)) for x in e.split(";"))]
    kept = calls[~calls["effect"].isin(silent) & ~calls["gene"].isin(["", "Unknown"])]
    sequenced = {id for source in sources for id in _sequenced(source)}
    samples = pd.Index(sorted({*calls["sample"], *sequenced}))
    genes = pd.Index(sorted(set(kept["gene"])))
    if samples.empty:
        raise UserError(f"{sources[0]} lists no mutation and no sample.")
    limits.check_shape(sources[0], len(samples), len(genes))
    values = np.zeros((len(samples), len(genes)), np.float32)
    values[samples.get_indexer(kept["sample"]), genes.get_indexer(kept["gene"])] = 1
    matrix = Matrix.of_samples(str(sources[0]), samples.tolist(), genes.tolist(), values)
    notes = {"mutations": f"{len(kept)} of {len(calls)} change a protein"}
    return replace(matrix, absent_is_zero=True, notes=notes)


def _layout(source: Source) -> tuple[int, tuple[str, ...]] | None:
    """The position of the header and the keys of its columns. The effect may be missing."""
    for keys in (*_LAYOUTS, _LAYOUTS[0][:2]):
        if (start := source.header_line(*keys)) is not None:
            return start, keys
    return None


def _calls(source: Source) -> pd.DataFrame:
    if not (layout := _layout(source)):
        raise UserError(f"{source} lacks the MAF columns Hugo_Symbol and Tumor_Sample_Barcode.")
    start, keys = layout
    names = dict(zip(keys, ("sample", "gene", "effect"), strict=False))
    if start + 1 == len(source.head):  # The sample has no mutation at all.
        return pd.DataFrame(columns=["sample", "gene", "effect"])
    table = read_table(
        source, lambda _, name, __: column_key(name) in keys, lambda i, _: i >= start
    )
    cells = table.cells.rename(columns=lambda name: names[column_key(name)])
    return cells.loc[:, ~cells.columns.duplicated()].reindex(
        columns=["sample", "gene", "effect"], fill_value=""
    )


def _sequenced(source: Source) -> list[str]:
    """The samples that cBioPortal lists as sequenced, whether or not a mutation was found."""
    lines = list(source.head)
    if (case_list := source.path.parent / "case_lists" / "cases_sequenced.txt").is_file():
        with reading(case_list):
            lines += Source(case_list, encoding=source.encoding).lines()
    lists = filter(None, map(_SEQUENCED.match, lines))
    return [id for match in lists for id in re.findall(r'[^\s,;"]+', match[1])]
