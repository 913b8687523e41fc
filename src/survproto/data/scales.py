"""Recognising the scale that a view was measured on."""

from collections.abc import Callable

import numpy as np

MAX_LOGGED = 30  # Counts and abundances pass this value, and their logarithms never do.

# For each scale, the function that makes its values roughly symmetric, with light tails.
TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda values: np.log1p(np.maximum(values, 0)),
    "heavy-tailed": np.arcsinh,
    "compact": np.asarray,
}


def detect_scale(values: np.ndarray) -> str:
    """Name the scale of a matrix: a key of ``TRANSFORMS``.

    Counts and abundances are ``linear``. Signed values with far outliers, such as z-scores of
    counts, are ``heavy-tailed``. Everything else is ``compact``, such as logged values, methylation
    fractions and copy-number calls.
    """
    seen = values[np.isfinite(values)]
    if not seen.size:
        return "compact"
    q25, median, q75, top = np.quantile(seen, [0.25, 0.5, 0.75, 0.999])
    if seen.min() >= 0:
        return "linear" if top > MAX_LOGGED else "compact"
    return "heavy-tailed" if top > 5 and top - median > 5 * (q75 - q25) else "compact"
