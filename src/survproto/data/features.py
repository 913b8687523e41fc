"""When two spellings name the same feature."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable


def feature_key(name: str) -> str:
    """The key that a feature keeps through R's renaming: ``hsa.let.7a.1`` is ``hsa-let-7a-1``."""
    name = unicodedata.normalize("NFKC", name).strip().casefold()
    return re.sub(r"^x(?=[\d-])", "", re.sub(r"[\W_]", "-", name))


def respell(features: Iterable[str], like: Iterable[str]) -> list[str]:
    """Spell features as ``like`` does, where a key belongs to one name only on each side."""
    features, like = list(features), set(like)
    ours = {name: feature_key(name) for name in features if name not in like}
    theirs = {name: feature_key(name) for name in like.difference(features)}
    n_ours, n_theirs = Counter(ours.values()), Counter(theirs.values())
    spelling = {key: name for name, key in theirs.items() if n_ours[key] == n_theirs[key] == 1}
    return [spelling.get(ours[name], name) if name in ours else name for name in features]
