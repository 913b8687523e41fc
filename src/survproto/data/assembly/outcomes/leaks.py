"""Finding the features whose values are an outcome, whatever they are called.

Each rule asks for an agreement with the outcome that no measurement has, and that chance would not
give in any of the matrix's features. With too few patients to tell, nothing is found.
"""

import math

import numpy as np
import pandas as pd

from survproto.data.assembly.outcomes.times import DAYS_PER_UNIT

_CHANCE = 1e-4  # How often a rule may find a leak in a matrix of noise.
_MAX_PER_STATUS = 250  # This many events and censored patients are evidence enough.
_BLOCK_CELLS = 1_000_000
_SAME_TIME = 0.95  # A rank correlation with the time.
_SAME_STATUS = 0.9  # A correlation with the status.
_SHARED_TIMES = 0.25  # The share of patients in whom two endpoints have the same time.


def find_leaks(
    values: np.ndarray, rows: np.ndarray, time: np.ndarray, event: np.ndarray
) -> list[int]:
    """The columns of ``values`` that hold the time or the status of this or a related endpoint.

    Args:
        values: ``(n_samples, n_features)``.
        rows: The row of each patient.
        time: Each patient's follow-up in days.
        event: Whether it ended in the event.
    """
    if len(rows) < 8:
        return []
    order = np.argsort(time, kind="stable")
    groups = (np.flatnonzero(event[order] == status) for status in (False, True))
    order = order[np.sort(np.concatenate([_spread(group) for group in groups]))]
    rows, time, event = rows[order], time[order], event[order]

    n_features, step = values.shape[1], _BLOCK_CELLS // len(rows)
    times: dict[int, np.ndarray] = {}
    statuses: list[int] = []
    coded: list[int] = []
    for start in range(0, n_features, step):
        block = values[:, start : start + step][rows].astype(float)
        block[np.isinf(block)] = np.nan
        with_time, with_event = _correlation(block, np.arange(len(rows)), event)
        for column, differs in _times(block, with_time, time, n_features).items():
            times[start + column] = differs
        low, high = np.fmin.reduce(block), np.fmax.reduce(block)
        other = (block > low) & (block < high) & (block != (low + high) / 2)
        coded += (start + np.flatnonzero(~other.any(axis=0) & (low < high))).tolist()
        for column in np.flatnonzero(np.abs(with_event) >= _SAME_STATUS).tolist():
            split = np.sign(block[:, column] - (low + high)[column] / 2)
            if _tells(split, event, _CHANCE / n_features, exceptions=-1):
                statuses.append(start + column)

    # Codes such as 0 and 1 are the measurements in a view of mutations. Elsewhere they stand out.
    unusual = 2 * len(coded) < n_features
    # Another endpoint's status is the event in the patients in whom that endpoint came earlier.
    targets = [(event, _CHANCE, 0.01 if unusual else -1)]
    targets += [(differs, 0.01, 0.1) for differs in times.values() if unusual]
    for start in range(0, len(coded), step):
        columns = np.array(coded[start : start + step])
        block = values[np.ix_(rows, columns)].astype(float)
        flags = np.sign(block - np.fmin.reduce(block))
        for target, chance, exceptions in targets:
            for i in np.flatnonzero(np.abs(_correlation(flags, target)[0]) >= 0.4):
                if _tells(flags[:, i], target, chance / len(coded), exceptions):
                    statuses.append(int(columns[i]))
        # A label such as "lived five years" changes once along the times.
        for i in np.flatnonzero(np.abs(_correlation(flags, np.arange(len(rows)))[0]) >= 0.4):
            flag = flags[:, i][~np.isnan(flags[:, i])]
            once = np.count_nonzero(np.diff(flag)) == 1
            if once and _tells(flag, flag > 0, _CHANCE / len(coded), exceptions=-1):
                statuses.append(int(columns[i]))
    return sorted({*times, *statuses})


def _spread(positions: np.ndarray) -> np.ndarray:
    """At most ``_MAX_PER_STATUS`` of these positions, evenly spaced."""
    n_kept = min(len(positions), _MAX_PER_STATUS)
    return positions[np.linspace(0, len(positions) - 1, n_kept).round().astype(int)]


def _correlation(block: np.ndarray, *targets: np.ndarray) -> np.ndarray:
    """Pearson's correlation of each column with each target, over the rows that are not NaN."""
    known = ~np.isnan(block)
    y, x = np.array(targets, dtype=float), np.where(known, block, 0)
    n = np.maximum(known.sum(axis=0), 1)
    x -= known * (x.sum(axis=0) / n)
    mask = known.astype(float)
    spread = (y**2 @ mask - (y @ mask) ** 2 / n) * np.einsum("ij,ij->j", x, x)
    return y @ x / np.sqrt(np.where(spread > 1e-12, spread, np.inf))


def _times(
    block: np.ndarray, correlation: np.ndarray, time: np.ndarray, n_features: int
) -> dict[int, np.ndarray]:
    """The columns that hold a time, each with the patients in whom it differs from ``time``.

    The rows are sorted by ``time``. A copy in any unit, logged or not, then rises from row to row.
    Another endpoint equals the time in many patients and is earlier in the rest, so it sets a new
    maximum in many rows, where a measurement does so in about log(n) of them. If it is the later of
    the two, it sets new minima from the last row backwards.
    """
    columns = np.flatnonzero(np.abs(correlation) >= 0.2)
    x = block[:, columns] * np.sign(correlation[columns])
    n_known = (~np.isnan(x)).sum(axis=0)
    needed = _records_beyond_chance(len(x), _CHANCE / (4 * n_features))
    found: dict[int, np.ndarray] = {}
    for direction in (1, -1):
        walk = direction * x[::direction]
        best = np.fmax.accumulate(walk)
        n_records = 1 + (best[1:] > best[:-1]).sum(axis=0)
        on_top = walk == best
        shared = on_top.sum(axis=0) >= _SHARED_TIMES * n_known
        for i in np.flatnonzero((n_records >= needed) & shared):
            found.setdefault(int(columns[i]), ~on_top[::direction, i])

    # A time that was rounded or shifted a little still has nearly the same ranks.
    strong = np.flatnonzero(np.abs(correlation[columns]) >= 0.5)
    ranks = pd.DataFrame(x[:, strong]).rank().to_numpy()
    for i, rho in zip(strong, _correlation(ranks, np.arange(len(x)))[0], strict=True):
        n = n_known[i]
        log_chance = max((n - 2) / 2 * math.log(max(1 - rho**2, 1e-300)), -math.lgamma(n))
        log_chance += math.log(n_features)
        same = rho >= _SAME_TIME and log_chance < math.log(_CHANCE / 100)
        if same or (log_chance < math.log(_CHANCE) and _ends_within(block[:, columns[i]], time)):
            found.setdefault(int(columns[i]), np.zeros(len(x), bool))
    return found


def _ends_within(x: np.ndarray, time: np.ndarray) -> bool:
    """Whether, in some unit, the values lie between 0 and each patient's time and often near it."""
    known = ~np.isnan(x) & (time > 0)
    for days in DAYS_PER_UNIT.values():
        own, limit = x[known], time[known] / days
        within = (own >= 0) & (own <= 1.02 * limit + 0.05)
        if within.mean() >= 0.98 and np.quantile(own / limit, 0.75) >= 0.6:
            return True
    return False


def _records_beyond_chance(n: int, chance: float) -> int:
    """The fewest running maxima that n values in random order reach with at most this chance.

    The i-th value is a new maximum with probability 1/i, independently of the others.
    """
    distribution = np.ones(1)
    for i in range(1, n + 1):
        distribution = np.convolve(distribution, [1 - 1 / i, 1 / i])
    return int((distribution[::-1].cumsum() > chance).sum())


def _tells(flag: np.ndarray, status: np.ndarray, chance: float, exceptions: float) -> bool:
    """Whether a two-valued column is the status, or the status of a related endpoint.

    Every death from the disease is a death, and every death ends progression-free survival. So the
    table of two related statuses has a cell that is all but empty. ``exceptions`` is the share of
    patients that this cell may hold; if it is negative, only the status itself is looked for.
    """
    known = ~np.isnan(flag)
    table = np.bincount(2 * (flag[known] > 0) + status[known], minlength=4).reshape(2, 2)
    margins = [*table.sum(axis=0), *table.sum(axis=1)]
    if not all(margins):
        return False
    phi = abs(table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]) / math.sqrt(math.prod(margins))
    # The probability of this table in Fisher's exact test, which dominates so far out in its tail.
    log_chance = sum(math.lgamma(count + 1) for count in margins)
    log_chance -= sum(math.lgamma(count + 1) for count in (*table.ravel(), table.sum()))
    implied = phi >= 0.45 and table.min() <= exceptions * table.sum()
    return (phi >= _SAME_STATUS or implied) and log_chance < math.log(chance / 2)
