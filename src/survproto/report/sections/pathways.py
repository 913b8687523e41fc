"""The gene sets that stand out in the risk and in each subtype."""

from collections.abc import Iterator

import pandas as pd

from survproto.report.document import Block, TableBlock
from survproto.report.text import count, number, p_value
from survproto.runs.reading import Run

_LEVEL = 0.05
_TOP = 5
_MOST = 15


def pathways(run: Run) -> Iterator[Block]:
    """For each target, the sets that are significant, or else the few that come nearest."""
    table = run.table("pathways")
    if table is None:
        return
    yield (
        "A gene set must rank above the other measured features of its view, and stand out more "
        "than it does among shuffled patients, which allows for correlated genes. Its p-value is "
        "the larger of the two. Enrichment is its genes' mean attribution, or mean difference "
        "between subtypes, relative to all measured features."
    )
    if table["target"].nunique() == 3:  # Of two subtypes, each is the mirror image of the other.
        table = table[table["target"] != "subtype 1"]
    for target, rows in table.groupby("target", sort=False):
        n_found = int((rows["adjusted_p"] < _LEVEL).sum())
        top = rows.head(min(max(n_found, _TOP), _MOST))
        shown = {
            "Gene set": top["gene_set"].astype(str).str.replace("_", " "),
            "View": top["view"],
            "Genes": top["genes"],
            "Up": top["share_up"].map("{:.0%}".format),
            "Enrichment": [number(ratio, ".2f") for ratio in top["enrichment"]],
            "p": top["p"].map(p_value),
            "Adjusted p": top["adjusted_p"].map(p_value),
            "Leading genes": top["leading_genes"],
        }
        meaning = (
            "The risk: sets that the models rely on and that follow the outcome. “Up” is the share "
            "of genes whose higher values go with earlier events."
            if target == "risk"
            else f"{str(target).capitalize()}: sets that tell it from the other subtypes. “Up” is "
            "the share of genes that are higher in it."
        )
        found = f"Of {count(len(rows), 'set')} tested, {n_found or 'none'} passed the adjustment."
        name = "pathways_" + str(target).replace(" ", "_")
        yield TableBlock(name, f"{meaning} {found}", rows, pd.DataFrame(shown))
