"""The names of human genes, from the table of the HUGO Gene Nomenclature Committee (HGNC).

``experiments/build_gene_table.py`` writes ``genes.tsv.gz``. Each line has a current symbol, the
names that HGNC gives that gene today, and its former names. Ambiguous names are left out, and all
names are written as ``features.spelling_key`` writes them.
"""

import gzip
from functools import cache
from importlib.resources import files


def gene_symbol(key: str, former_names: bool = True) -> str | None:
    """The current symbol of the gene with this symbol, Ensembl id or Entrez id, if there is one.

    Args:
        key: A name, as ``features.spelling_key`` writes it.
        former_names: Whether previous symbols and aliases count too.
    """
    current, former = _tables()
    return current.get(key) or (former.get(key) if former_names else None)


@cache
def _tables() -> tuple[dict[str, str], dict[str, str]]:
    text = gzip.decompress(files("survproto.data").joinpath("genes.tsv.gz").read_bytes()).decode()
    genes = [line.split("\t") for line in text.splitlines()]
    return (
        {key: symbol for symbol, keys, _ in genes for key in keys.split()},
        {key: symbol for symbol, _, keys in genes for key in keys.split()},
    )
