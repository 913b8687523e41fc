"""Write src/survproto/data/genes.tsv.gz from HGNC's table of human genes (CC0, genenames.org).

    python experiments/build_gene_table.py hgnc.tsv.gz

The input has the columns symbol, prev_symbols, alias_symbols, entrez_id and ensembl_id. Several
names in one cell are joined by "|".
"""

import gzip
import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd

from survproto.data.features import spelling_key

TARGET = Path(__file__).parents[1] / "src" / "survproto" / "data" / "genes.tsv.gz"


def owners(table: pd.DataFrame, *columns: str) -> dict[str, set[str]]:
    """For each name in these columns, the symbols of the genes that bear it."""
    found = defaultdict(set)
    for column in columns:
        for symbol, cell in zip(table["symbol"], table[column], strict=True):
            for name in filter(None, cell.split("|")):
                found[spelling_key(name)].add(symbol)
    return found


def main() -> None:
    table = pd.read_csv(sys.argv[1], sep="\t", dtype=str, keep_default_na=False)
    current = owners(table, "symbol", "entrez_id", "ensembl_id")
    aliases = owners(table, "alias_symbols")
    # A previous symbol was once official, so it prevails unless it is an alias of several genes.
    former = aliases | {
        key: genes | aliases[key] if len(aliases.get(key, ())) > 1 else genes
        for key, genes in owners(table, "prev_symbols").items()
    }
    former = {
        key: genes for key, genes in former.items() if key not in current and not key.isdigit()
    }

    names = {symbol: ([], []) for symbol in sorted(table["symbol"])}
    for column, keys in enumerate([current, former]):
        for key, (gene, *others) in sorted(keys.items()):
            if not others:
                names[gene][column].append(key)
    lines = ("\t".join([symbol, *map(" ".join, keys)]) + "\n" for symbol, keys in names.items())
    TARGET.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main()
