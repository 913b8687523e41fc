"""Shares of correctly ranked pairs of patients, counted without listing the pairs."""

from typing import overload

import numpy as np

from survproto.errors import UndefinedMetricError

TIE_TOLERANCE = 1e-8  # risks this close are tied, as in scikit-survival
PAPER_HORIZONS = (365.0, 5 * 365.0, 10 * 365.0)


@overload
def harrell_c(risk: np.ndarray, time: np.ndarray, event: np.ndarray) -> float: ...
@overload
def harrell_c(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, weights: np.ndarray | None
) -> np.ndarray: ...
def harrell_c(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, weights: np.ndarray | None = None
) -> float | np.ndarray:
    """Harrell's C: how often a patient with an event has a higher risk than one who outlived them.

    A patient censored at the time of an event has outlived it. Tied risks earn half.

    Args:
        risk: ``(n,)``; higher means an earlier event.
        time: ``(n,)`` follow-up.
        event: ``(n,)``, true for an event.
        weights: ``(n_draws, n)``: how often each patient stands in each bootstrap draw.

    Returns:
        One value, or one per draw with NaN where the draw has no comparable pair.

    Raises:
        UndefinedMetricError: Without ``weights``, if there is no comparable pair.
    """
    event = np.asarray(event, dtype=bool)
    place = event - 2 * np.unique(time, return_inverse=True)[1]
    order = np.argsort(place)
    cases = np.flatnonzero(event[order])
    n_longer = np.searchsorted(place[order], place[order][cases])
    return _share_correct(risk, order, cases, n_longer, weights, "no patient outlived an event")


@overload
def paper_auc(risk: np.ndarray, time: np.ndarray, event: np.ndarray) -> float: ...
@overload
def paper_auc(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, weights: np.ndarray | None
) -> np.ndarray: ...
def paper_auc(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, weights: np.ndarray | None = None
) -> float | np.ndarray:
    """The AUC of pairs (event before h, follow-up beyond h), pooled over 1, 5 and 10 years.

    Arguments and result are those of ``harrell_c``.
    """
    order = np.argsort(-time)
    before = np.asarray(event, dtype=bool)[order] & (time[order] < np.c_[list(PAPER_HORIZONS)])
    horizon, cases = np.nonzero(before)
    n_longer = (time > np.c_[list(PAPER_HORIZONS)]).sum(axis=1)[horizon]
    reason = "no horizon of 1, 5 or 10 years has both an event before it and follow-up beyond it"
    return _share_correct(risk, order, cases, n_longer, weights, reason)


def _share_correct(
    risk: np.ndarray,
    order: np.ndarray,
    cases: np.ndarray,
    n_longer: np.ndarray,
    weights: np.ndarray | None,
    reason: str,
) -> float | np.ndarray:
    """Compare each case (a position in ``order``) with the first ``n_longer`` patients of it.

    A prefix is a union of aligned blocks, one for each set bit of its length. Sorting the blocks of
    one size by risk answers all cases at once, so the work is n log² n.
    """
    n = len(order)
    risk = np.asarray(risk, dtype=float)[order]
    weight = np.ones((n, 1)) if weights is None else np.asarray(weights, dtype=float).T[order]
    ascending = np.sort(risk)
    rank = np.searchsorted(ascending, risk)
    bounds = np.stack(
        [
            np.searchsorted(ascending, risk[cases] - TIE_TOLERANCE),
            np.searchsorted(ascending, risk[cases] + TIE_TOLERANCE, side="right"),
        ]
    )
    running = np.zeros((n + 1, weight.shape[1]))
    np.cumsum(weight, axis=0, out=running[1:])
    pairs = (weight[cases] * running[n_longer]).sum(axis=0)
    correct = np.zeros_like(pairs)
    for bit in range(n.bit_length()):
        keys = (np.arange(n) >> bit) * (n + 1) + rank
        by_key = np.argsort(keys)
        np.cumsum(weight[by_key], axis=0, out=running[1:])
        asking = (n_longer >> bit) & 1 == 1
        block = (n_longer[asking] >> bit) - 1
        ends = np.searchsorted(keys[by_key], block * (n + 1) + bounds[:, asking])
        lower = running[ends].mean(axis=0) - running[block << bit]
        correct += (weight[cases[asking]] * lower).sum(axis=0)
    if weights is not None:
        return correct / np.where(pairs > 0, pairs, np.nan)
    if not pairs[0]:
        raise UndefinedMetricError(f"no comparable pair: {reason}")
    return float(correct[0] / pairs[0])
