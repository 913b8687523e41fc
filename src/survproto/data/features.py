"""When two names mean the same feature."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, partial

import pandas as pd

from survproto.data.genes import gene_symbol

_ENSEMBL_VERSION = re.compile(r"^(ens[a-z]*[gtp]\d{11})-\d+")
# An id that stands alone or beside a symbol, as in TP53|7157, TP53 (7157) or ENSG00000141510|TP53.
_ID = re.compile(r"ensg\d{11}(?!.*par-y)|(?<![^|(])\d+(?=\)?$)", re.IGNORECASE)
_MIN_ENTREZ_SHARE = 0.8  # Numbers of which fewer are Entrez ids only count the features.


def spelling_key(name: str) -> str:
    """A key that ignores case, Ensembl versions and R's renaming of ``let-7a`` to ``let.7a``."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    return _ENSEMBL_VERSION.sub(r"\1", re.sub(r"^x(?=[\d-])", "", re.sub(r"[\W_]", "-", name)))


@lru_cache(maxsize=1 << 18)
def feature_key(name: str, former_names: bool = True) -> str:
    """A key that all names of one human gene share. Any other name has its ``spelling_key``.

    Args:
        name: A symbol, an Ensembl or Entrez id, or a symbol joined to an id.
        former_names: Whether previous symbols and unambiguous aliases are recognised too.
    """
    return spelling_key(_symbol(name, former_names) or name)


def respell(features: Iterable[str], like: Iterable[str]) -> list[str]:
    """Name features as ``like`` does, wherever the match is one to one.

    Closer matches come first, so a column under a gene's alias never displaces the one under its
    symbol. The gene table is read only if spelling leaves names unmatched on both sides.
    """
    features, like = list(features), set(like)
    ours, theirs = set(features) - like, like.difference(features)
    renamed: dict[str, str] = {}
    for key in (spelling_key, partial(feature_key, former_names=False), feature_key):
        if not (ours and theirs):
            break
        our_keys, their_keys = ({name: key(name) for name in side} for side in (ours, theirs))
        n_ours, n_theirs = Counter(our_keys.values()), Counter(their_keys.values())
        unique = {k: name for name, k in their_keys.items() if n_ours[k] == n_theirs[k] == 1}
        renamed |= {name: unique[k] for name, k in our_keys.items() if k in unique}
        ours, theirs = ours - renamed.keys(), theirs.difference(renamed.values())
    return [renamed.get(name, name) for name in features]


def display_names(features: Iterable[str]) -> list[str]:
    """One view's features as a report shows them: a gene's id becomes its current symbol.

    Other names stay as the user wrote them, and so does an id whose symbol would appear twice.
    """
    features = list(features)
    symbols = {name: _symbol(name) for name in features if _ID.search(name.replace("_", "-"))}
    numbers = [name for name in symbols if name.isdigit()]
    if sum(bool(symbols[name]) for name in numbers) < _MIN_ENTREZ_SHARE * len(numbers):
        symbols |= dict.fromkeys(numbers)
    shown = [symbols.get(name) or name for name in features]
    counts = Counter(shown)
    return [new if counts[new] == 1 else old for old, new in zip(features, shown, strict=True)]


def _symbol(name: str, former_names: bool = True) -> str | None:
    key = spelling_key(name)
    if symbol := gene_symbol(key, former_names):
        return symbol
    if len(parts := re.split(r"\|| \(", name.rstrip(") "))) == 2:
        ids_first = sorted(parts, key=lambda part: not _ID.search(part))
        return next(filter(None, (_symbol(part, former_names) for part in ids_first)), None)
    # R turns TP53|7157 into TP53.7157. That counts only if both halves name the same gene.
    first, _, last = key.rpartition("-")
    symbol = gene_symbol(first) if last.isdigit() else None
    return symbol if symbol and symbol == gene_symbol(last) else None


def with_symbols(table: pd.DataFrame) -> pd.DataFrame:
    """Add the column ``symbol``: each ``feature`` as a reader knows it, such as a gene's symbol."""
    symbols: dict[tuple[str, str], str] = {}
    for view, features in table.groupby("view")["feature"].unique().items():
        symbols |= {(view, f): s for f, s in zip(features, display_names(features), strict=True)}
    keys = zip(table["view"], table["feature"], strict=True)
    return table.assign(symbol=[symbols[key] for key in keys])
