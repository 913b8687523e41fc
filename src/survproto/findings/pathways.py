"""Which gene sets stand out among the features that were measured.

A set is compared with the other measured features of its view, by the ranks of a statistic. Genes
of one pathway rise and fall together, so a test that takes them as independent finds pathways in
noise. Here the rank sum is compared with what shuffled patients give, which keeps those
correlations, as in the phenotype permutation of GSEA (Subramanian et al. 2005).
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, stats

from survproto.data.features import display_names, feature_key
from survproto.errors import UserError, listed
from survproto.findings.associations import in_steps
from survproto.formats.files import Source, reading
from survproto.runs import schema
from survproto.runs.reading import Run
from survproto.storage import write_csv

MIN_GENES = 5
MAX_SETS = 100_000
N_LEADING = 8
RISK = "risk"
GeneSets = Mapping[str, set[str]]


def read_gene_sets(path: object) -> dict[str, set[str]]:
    """Read a GMT file: on each line a name, a description and then genes, separated by tabs.

    Returns:
        For each set, the ``feature_key`` of its genes.
    """
    file, sets = Path(str(path)).expanduser(), defaultdict(set)
    if not file.is_file():
        raise UserError(f"gene_sets names {file}, which is no file. Give the path of a GMT file.")
    with reading(file):
        for line in Source(file).lines():
            name, *rest = (cell.strip().strip('"') for cell in line.split("\t"))
            # Enrichr's files may give a weight after each gene, as in "TP53,1.0".
            if genes := {feature_key(cell.split(",")[0]) for cell in rest[1:] if cell}:
                sets[name] |= genes
            if len(sets) > MAX_SETS:
                raise UserError(f"{file} has over {MAX_SETS:,} gene sets. Choose one collection.")
    if not sets:
        raise UserError(
            f"{file} is not a GMT file. Each line needs a name, a description and then genes, "
            "separated by tabs."
        )
    return dict(sets)


def require_overlap(sets: GeneSets, views: Iterable[Iterable[str]]) -> None:
    """Refuse gene sets of which none can be tested in any of these views' features."""
    features = [list(view) for view in views]
    if not any(_members(sets, view)[0] for view in features):
        genes = sorted(next(iter(sets.values())))
        raise UserError(
            f"No gene set has {MIN_GENES} of the measured features and leaves {MIN_GENES} out. The "
            f"sets hold {listed(map(str.upper, genes), 3)}; the features look like "
            f"{listed(name for view in features for name in view[:2])}. Give sets of these."
        )


def write_pathways(folder: Path, sets: GeneSets) -> None:
    """Test the gene sets on what a finished run has kept, and add ``pathways.csv`` to it."""
    run, path = Run.load(folder), folder / schema.PERMUTATIONS
    attributions, markers = run.table("attributions"), run.table("markers")
    if not path.exists() or attributions is None:
        raise UserError(
            f"{folder} has no attributions to test gene sets on. They come from a cross-validation "
            "of omics with protocol=heldout and report=true, of any model but a tree model."
        )
    with reading(path):
        permutations = pd.read_parquet(path)
    table = enrichment(sets, permutations, attributions, markers)
    write_csv(table, folder / schema.table_file("pathways"))


def enrichment(
    sets: GeneSets,
    permutations: pd.DataFrame,
    attributions: pd.DataFrame,
    markers: pd.DataFrame | None,
) -> pd.DataFrame:
    """Test each set in each view, for the risk and for each subtype. See docs/explanations.md."""
    require_overlap(sets, permutations.groupby("view")["feature"].agg(list))
    # Each fold's risk has its own scale, so folds are averaged by their shares.
    total = attributions.groupby("fold")["importance"].transform("sum")
    shares = (attributions["importance"] / total).groupby([attributions.view, attributions.feature])
    importance, tables, extremes = shares.sum(), [], []
    for view, rows in permutations.groupby("view"):
        features = rows["feature"].tolist()
        names, member = _members(sets, features)
        if not names:
            continue
        null = rank_sums(member, rows.filter(like="shuffle_").to_numpy())
        symbols = np.array(display_names(features))
        own = importance.reindex([(view, feature) for feature in features], fill_value=0).to_numpy()
        # For each target: the signed association, the strength to test, and the strength to list.
        targets = {RISK: (rows["observed"].to_numpy(), in_steps(rows["observed"].to_numpy()), own)}
        for number, found in () if markers is None else markers.groupby("subtype"):
            signed = found[found["view"] == view].set_index("feature")["correlation"][features]
            targets[f"subtype {number}"] = (signed.to_numpy(), *[signed.abs().to_numpy()] * 2)
        for target, (signed, tested, listed_by) in targets.items():
            sums = np.hstack([rank_sums(member, tested[:, None]), null])
            z = (sums - sums.mean(1, keepdims=True)) / sums.std(1, keepdims=True).clip(1e-9)
            size = member.sum(axis=1)
            found = {
                "target": target,
                "view": view,
                "gene_set": names,
                "genes": size,
                "share_up": member @ (signed > 0).astype(float) / size,
                "z": z[:, 0],
                "p": (sums >= sums[:, :1]).mean(axis=1),
                "attribution_p": _mann_whitney(member, own) if target == RISK else np.nan,
                "leading_genes": _leading(member, listed_by, symbols),
            }
            tables.append(pd.DataFrame(found))
            extremes.append(pd.DataFrame({target: z.max(axis=0)}))
    table = pd.concat(tables, ignore_index=True)
    # Westfall and Young's adjustment compares a set with the best of all sets in each shuffle.
    best = pd.concat(extremes).groupby(level=0).max()
    for target, rows in table.groupby("target"):
        n_below = np.sort(best[target]).searchsorted(rows["z"])
        table.loc[rows.index, "adjusted_p"] = 1 - n_below / len(best)
    # For the risk, a set must both follow the outcome and matter to the models.
    table["p"] = table[["p", "attribution_p"]].max(axis=1)
    table["adjusted_p"] = table[["adjusted_p", "p"]].max(axis=1)
    table = table.round({"p": 6, "adjusted_p": 6})
    table = table.sort_values(["target", "adjusted_p", "p", "z"], ascending=[*[True] * 3, False])
    return table[[*table.columns.drop("leading_genes"), "leading_genes"]].reset_index(drop=True)


def rank_sums(member: sparse.csr_array, strengths: np.ndarray) -> np.ndarray:
    """``(n_sets, n_columns)`` sums of the members' ranks, for each column of ``strengths``."""
    return member @ stats.rankdata(strengths, axis=0)


def _mann_whitney(member: sparse.csr_array, strength: np.ndarray) -> np.ndarray:
    """The one-sided p-value of each set against the other features, allowing for ties."""
    ranks, n, size = stats.rankdata(strength), len(strength), member.sum(axis=1)
    spread = np.sqrt(ranks.var() * size * (n - size) / (n - 1)).clip(1e-9)
    return stats.norm.sf((member @ ranks - size * ranks.mean() - 0.5) / spread)


def _members(sets: GeneSets, features: list[str]) -> tuple[list[str], sparse.csr_array]:
    """The sets that can be tested, and a matrix with a 1 for each feature that each one holds."""
    columns = defaultdict(list)
    for position, feature in enumerate(features):
        columns[feature_key(feature)].append(position)
    found = {
        name: sorted(c for key in keys for c in columns.get(key, ())) for name, keys in sets.items()
    }
    kept = {n: c for n, c in found.items() if MIN_GENES <= len(c) <= len(features) - MIN_GENES}
    ends = np.cumsum([0, *map(len, kept.values())])
    indices = np.array([c for own in kept.values() for c in own], dtype=int)
    shape = (len(kept), len(features))
    return list(kept), sparse.csr_array((np.ones(len(indices), int), indices, ends), shape)


def _leading(member: sparse.csr_array, strength: np.ndarray, symbols: np.ndarray) -> list[str]:
    """Each set's strongest genes."""
    sets = (own[strength[own] > 0] for own in np.split(member.indices, member.indptr[1:-1]))
    return [", ".join(symbols[own[np.argsort(-strength[own])[:N_LEADING]]]) for own in sets]
