"""Recognising known patients by their ids and, under other ids, by their follow-up times.

Times in days rarely coincide, so a cohort in which many do is partly the same cohort. This works
across platforms, and needs no measurement to be stored. It cannot find a few patients among many,
and where times are as coarse as whole months it finds only the whole cohort.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import bdtrc

from survproto.data.cohort import DAYS_PER_YEAR, Cohort, Outcome
from survproto.data.ids import patient_key

_WINDOW = 21  # The chance of a coincidence is taken from this many neighbouring known times.
_MOST_CHANCE = 0.5  # Where coincidences are likelier than this, a match says nothing.
_FALSE_ALARM = 1e-7
_LEAST_EVENTS = 10  # With this many, two cohorts have all the same times only if they are one.


@dataclass(frozen=True)
class FollowUp:
    """The sorted whole days on which known patients had the event, or were censored."""

    events: np.ndarray
    censored: np.ndarray

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        """The times of these cohorts, linked to nothing else about their patients."""
        days = np.concatenate([outcome.time for outcome in outcomes]).round()
        event = np.concatenate([outcome.event for outcome in outcomes])
        return cls(*(np.sort(days[rows]).astype(np.float32) for rows in (event, ~event)))

    def recognises(self, outcome: Outcome) -> np.ndarray:
        """Who has a known patient's outcome, if far more do than by chance; otherwise nobody."""
        days = outcome.time.round()
        kinds = [(self.events, outcome.event), (self.censored, ~outcome.event)]
        evidence = [_evidence(known, days[rows & np.isfinite(days)]) for known, rows in kinds]
        new = self.of([outcome[np.isfinite(days)]])
        same = np.array_equal(new.events, self.events) and np.array_equal(
            new.censored, self.censored
        )
        whole = same and len(self.events) >= _LEAST_EVENTS
        if not (whole or any(map(_is_surprising, (*evidence, np.concatenate(evidence, axis=1))))):
            return np.zeros(len(days), dtype=bool)
        return np.where(outcome.event, np.isin(days, self.events), np.isin(days, self.censored))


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
        return cls(digests, {str(i): FollowUp.of([c.observed]) for i, c in enumerate(cohorts)})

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
    step = np.diff(np.union1d(known, new)).min(initial=DAYS_PER_YEAR)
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
