"""Each patient's part in the C-index, counted without listing the pairs."""

from typing import NamedTuple

import numpy as np

from survproto.concordance import TIE_TOLERANCE


class PairCounts(NamedTuple):
    """For each patient, the comparable pairs that they are in.

    Attributes:
        earlier: The number of pairs in which this patient had the event first.
        later: The number of pairs in which this patient outlived the other.
        concordant: How many of both kinds the risk ranks correctly. Tied risks earn half.
    """

    earlier: np.ndarray
    later: np.ndarray
    concordant: np.ndarray


def count_pairs(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, group: np.ndarray
) -> PairCounts:
    """Count Harrell's pairs within each ``group``, a whole number from 0, in n log² n time.

    ``event`` is 0 for a censored patient. Any other number weights the pairs in which that patient
    has the event first.
    """
    n = len(risk)
    # A patient who is censored at the time of an event has outlived it.
    place = 2 * np.unique(time, return_inverse=True)[1] + (event == 0)
    earlier, wins = _pairs_with_later(risk, place, group, np.ones(n))
    later, losses = _pairs_with_later(-risk, 2 * n - place, group, event)
    return PairCounts(earlier * event, later, wins * event + losses)


def _pairs_with_later(
    risk: np.ndarray, place: np.ndarray, group: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the weights of the patients placed later in one's group, and of those at lower risk."""
    eligible = weight > 0
    width = 2 * len(risk) + 1
    ascending = np.sort(risk)
    offset = group * width
    key = -(offset + place)
    order = np.flatnonzero(eligible)[np.argsort(key[eligible])]
    n_later = np.searchsorted(key[order], key)
    # Later groups come first in this order. The offset ranks them above every patient of this one.
    ranks = (offset + np.searchsorted(ascending, risk))[order]
    bounds = offset + np.stack(
        [
            np.searchsorted(ascending, risk - TIE_TOLERANCE),
            np.searchsorted(ascending, risk + TIE_TOLERANCE, side="right"),
        ]
    )
    lower, span = np.zeros(len(risk)), (group.max(initial=0) + 1) * width
    # The first m patients are a union of aligned blocks, one for each set bit of m.
    for bit in range(len(order).bit_length()):
        blocks = (np.arange(len(order)) >> bit) * span + ranks
        by_rank = np.argsort(blocks)
        running = np.r_[0, weight[order[by_rank]].cumsum()]
        asking = np.flatnonzero((n_later >> bit) & 1)
        block = (n_later[asking] >> bit) - 1
        ends = running[np.searchsorted(blocks[by_rank], block * span + bounds[:, asking])]
        lower[asking] += (ends[0] + ends[1]) / 2 - running[block << bit]
    running = np.r_[0, weight[order].cumsum()]
    n_in_later_groups = np.searchsorted(key[order], -(offset + width), side="right")
    return running[n_later] - running[n_in_later_groups], lower
