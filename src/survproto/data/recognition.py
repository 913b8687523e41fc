"""Recognising known patients by their ids and, under other ids, by their follow-up times.

A cohort whose times coincide with another's far more than chance allows is partly the same cohort.
This works across platforms and units of time, and needs no measurement to be stored. It cannot
find a few patients among many.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import bdtrc, chdtr

from survproto.data.cohort import DAYS_PER_YEAR, Cohort, Outcome
from survproto.data.ids import patient_key

_WINDOW = 21  # The chance of a coincidence is taken from this many neighbouring known times.
_MOST_CHANCE = 0.5  # Where coincidences are likelier than this, a match says nothing.
_FALSE_ALARM = 1e-7
_LEAST_TIMES = 15  # Fewer distinct times may be equally frequent in two cohorts by chance.
_MONTH = DAYS_PER_YEAR / 12
# The days that a time may have been rounded to, coarsest first.
_STEPS = (DAYS_PER_YEAR, DAYS_PER_YEAR / 10, _MONTH, 7, DAYS_PER_YEAR / 100, _MONTH / 10)
# How a time is stretched if whoever converted it took another length for the month or the year.
_STRETCHES = (1, _MONTH / 30, _MONTH / 30.4, _MONTH / 30.5, DAYS_PER_YEAR / 365)


@dataclass(frozen=True)
class FollowUp:
    """The sorted days on which known patients had the event, or were censored."""

    events: np.ndarray
    censored: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        """A cohort's times, linked to nothing else about its patients."""
        days = outcome.time.astype(np.float32)
        return cls(np.sort(days[outcome.event]), np.sort(days[~outcome.event]))

    def recognises(self, outcome: Outcome) -> np.ndarray:
        """Who has a known patient's outcome, if far more do than by chance; otherwise nobody."""
        found, timed = np.zeros(len(outcome.time), dtype=bool), np.isfinite(outcome.time)
        event, n_events = outcome.event[timed], len(self.events)
        days = np.r_[self.events, self.censored].astype(float)
        for known, new in _on_one_grid(days, outcome.time[timed]):
            kinds = [(known[:n_events], new[event]), (known[n_events:], new[~event])]
            evidence = [_evidence(*kind) for kind in kinds]
            matches = any(map(_is_surprising, (*evidence, np.concatenate(evidence, axis=1))))
            if matches or _too_alike(kinds):
                found[timed] |= np.where(
                    event, np.isin(new, kinds[0][0]), np.isin(new, kinds[1][0])
                )
        return found


@dataclass(frozen=True)
class KnownPatients:
    """The patients that something has learned from.

    Attributes:
        digests: Sorted digests of their ids.
        follow_ups: The times of each of their cohorts and endpoints, under any names.
    """

    digests: np.ndarray
    follow_ups: dict[str, FollowUp]

    @classmethod
    def of(cls, cohorts: Sequence[Cohort]) -> Self:
        """Everyone in these cohorts who has an outcome."""
        cohorts = [cohort[np.isfinite(cohort.observed.time)] for cohort in cohorts]
        digests = np.unique(_digests(id for cohort in cohorts for id in cohort.patients))
        return cls(digests, {str(i): FollowUp.of(c.observed) for i, c in enumerate(cohorts)})

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """The inverse of ``dataclasses.asdict``."""
        return cls(state["digests"], {k: FollowUp(**v) for k, v in state["follow_ups"].items()})

    @classmethod
    def union(cls, groups: Sequence[Self]) -> Self:
        """The patients of all these groups."""
        follow_ups = [follow_up for group in groups for follow_up in group.follow_ups.values()]
        digests = np.unique(np.concatenate([_digests([]), *(group.digests for group in groups)]))
        return cls(digests, {str(i): follow_up for i, follow_up in enumerate(follow_ups)})

    @staticmethod
    def each_knows(groups: Sequence["KnownPatients"], cohort: Cohort) -> list[np.ndarray]:
        """For each group, which of the cohort's patients are in it."""
        digests = _digests(cohort.patients)
        masks = [np.isin(digests, group.digests) for group in groups]
        rest = ~np.any([np.zeros(len(cohort), bool), *masks], axis=0)
        if cohort.outcome and rest.any():
            for group, mask in zip(groups, masks, strict=True):
                for follow_up in group.follow_ups.values():
                    mask[rest] |= follow_up.recognises(cohort.outcome[rest])
        return masks


def _digests(patients: Iterable[str]) -> np.ndarray:
    digests = (hashlib.sha256(patient_key(p).encode()).digest()[:8] for p in patients)
    return np.frombuffer(b"".join(digests), dtype="<i8")


def _on_one_grid(a: np.ndarray, b: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Both sets of days as whole steps, in each way that the coarser could stem from the finer."""
    step, is_converted = max(_coarseness(a), _coarseness(b))
    if _coarseness(a) < _coarseness(b):
        yield from ((x, y) for y, x in _on_one_grid(b, a))
    elif step > 1:  # The offsets stand for rounding to the nearest, down and up.
        for stretch, offset in product(_STRETCHES, (0, -0.499, 0.499)):
            yield (a / step).round(), (b * stretch / step + offset).round()
    else:
        for stretch in _STRETCHES if is_converted else (1,):
            yield (a / stretch).round(), b.round()
        if is_converted and _coarseness(b)[1]:
            yield from ((a.round(), (b / stretch).round()) for stretch in _STRETCHES[1:])


def _coarseness(days: np.ndarray) -> tuple[float, bool]:
    """The step that the days were rounded to, and whether they came from another unit."""
    for step in _STEPS if len(days) >= _LEAST_TIMES else ():
        if (np.abs(days - step * (days / step).round()) < 0.51).all():
            return step, True
    return 1, bool((np.abs(days - days.round()) > 0.01).any())


def _too_alike(kinds: Sequence[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether each time is more nearly as frequent in both cohorts than chance would leave it.

    This is the lower tail of a chi-squared test. It finds a cohort that is mostly the known one
    even where every time is taken, as with whole months.
    """
    known, new = (np.r_[2 * kinds[0][side] + 1, 2 * kinds[1][side]] for side in (0, 1))
    times, at = np.unique(np.r_[known, new], return_inverse=True)
    sizes = sorted([len(known), len(new)])
    if len(times) < _LEAST_TIMES or 3 * sizes[0] < sizes[1]:  # The test would then not hold.
        return False
    totals, share = np.bincount(at), len(new) / len(at)
    excess = np.bincount(at[len(known) :], minlength=len(times)) - share * totals
    statistic = (excess**2 / totals).sum() / (share * (1 - share))
    return bool(chdtr(len(times) - 1, statistic) < _FALSE_ALARM)


def _evidence(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """For each distinct new time that is informative: whether it is known, and the chance of that.

    The chance is the share of nearby known patients whose time another has too (Good and Turing's
    estimate), which allows for times that are rounded or heaped. It is at least the share of
    nearby days, or weeks or months, that are taken.
    """
    if len(known) < 2:
        return np.zeros((2, 0))
    new = np.unique(new)
    _, group, counts = np.unique(known, return_inverse=True, return_counts=True)
    tied = uniform_filter1d((counts[group] > 1).astype(float), _WINDOW)
    step = np.diff(np.union1d(known, new)).min(initial=DAYS_PER_YEAR)  # in case of another grid
    taken = step / uniform_filter1d(np.gradient(known), _WINDOW).clip(step)
    # The floor allows for ties that a small cohort happens not to show.
    chance = np.maximum(tied, taken).clip(2 / len(known))
    chance = chance[np.searchsorted(known, new).clip(max=len(known) - 1)]
    return np.stack([np.isin(new, known), chance])[:, chance < _MOST_CHANCE]


def _is_surprising(evidence: np.ndarray) -> bool:
    matched, chance = evidence
    if not matched.any():
        return False
    # The chance is itself an estimate, so it is raised by its standard error.
    rate = chance.mean() + np.sqrt(chance.mean() / len(chance))
    return bool(rate < 1 and bdtrc(matched.sum() - 1, len(matched), rate) < _FALSE_ALARM)
