"""Recognising known patients under other ids, by nothing but their follow-up times.

Times in days rarely coincide, so a cohort in which many do is partly the same cohort. This works
across platforms, and needs no measurement to be stored. It cannot find a few patients among many,
and where times are as coarse as whole months it finds only the whole cohort.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import bdtrc

from survproto.data.cohort import DAYS_PER_YEAR, Outcome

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
        return cls(np.sort(days[event]), np.sort(days[~event]))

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
