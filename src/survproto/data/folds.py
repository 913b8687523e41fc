"""Which patients are tested together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort
from survproto.errors import UserError


@dataclass(frozen=True)
class Fold:
    """One split of a cohort, as masks over its patients.

    Attributes:
        repeat: The number of the repeat, from 0.
        fold: The number of the fold.
        test: The patients who are scored.
        train: Everyone else, except for twins of test patients and second copies of a patient.
        counted: Who counts in the metrics if they are scored: all but those second copies.
    """

    repeat: int
    fold: int
    test: np.ndarray
    train: np.ndarray
    counted: np.ndarray


def stratified_folds(cohort: Cohort, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Give each patient a fold number, with events and strata spread evenly over the folds."""
    strata = np.zeros(len(cohort)) if cohort.strata is None else cohort.strata
    order = np.lexsort((rng.permutation(len(cohort)), strata, cohort.observed.event))
    return order.argsort() % n_folds


def grouped_folds(
    cohort: Cohort, groups: np.ndarray, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Give each group of patients a fold number, with events spread as evenly as groups allow."""
    from sklearn.model_selection import StratifiedGroupKFold

    if (n_groups := len(np.unique(groups))) < n_folds:
        raise UserError(f"cv.folds is {n_folds}, but cv.groups gives only {n_groups} groups.")
    event, folds = cohort.observed.event, np.zeros(len(cohort), dtype=int)
    splitter = StratifiedGroupKFold(n_folds, shuffle=True, random_state=int(rng.integers(2**31)))
    labels = event if min(event.sum(), (~event).sum()) >= n_folds else np.zeros_like(event)
    for fold, (_, test) in enumerate(splitter.split(labels, labels, groups)):
        folds[test] = fold
    return folds


def first_copies(cohort: Cohort, twins: np.ndarray) -> np.ndarray:
    """False for each patient who repeats both the tumour and the outcome of an earlier one."""
    records = pd.DataFrame({"tumour": twins, **vars(cohort.observed)})
    return ~records.round().duplicated().to_numpy()


def make_folds(
    cohort: Cohort,
    n_folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    fixed: bool = True,
    groups: np.ndarray | None = None,
    twins: np.ndarray | None = None,
) -> list[Fold]:
    """Split a cohort for cross-validation.

    Args:
        cohort: The patients.
        n_folds: The number of folds to draw in each repeat.
        repeats: How often to split.
        seed: The seed of the draws.
        fixed: Whether the cohort's own folds, if it has any, are used when there are no groups.
        groups: Patients with the same number stay in one fold.
        twins: The result of ``find_twins``. Drawn folds keep twins together, and no fold trains
            on the twin of a patient whom it tests.
    """
    twins = np.arange(len(cohort)) if twins is None else twins
    generators = [np.random.default_rng([seed, repeat]) for repeat in range(repeats)]
    if groups is not None:
        numbers = [grouped_folds(cohort, groups, n_folds, rng) for rng in generators]
    elif fixed and cohort.folds is not None:
        if repeats > cohort.folds.shape[1]:
            raise UserError(
                f"cv.repeats is {repeats}, but the folds file of {cohort.name} has "
                f"{cohort.folds.shape[1]}. cv.fixed=false draws new folds."
            )
        numbers = list(cohort.folds.to_numpy().T[:repeats])
    else:
        first, tumour = np.unique(twins, return_inverse=True)
        if n_folds > len(first):
            raise UserError(f"cv.folds is {n_folds}, but {cohort.name} has {len(first)} patients.")
        numbers = [stratified_folds(cohort[first], n_folds, rng)[tumour] for rng in generators]
    folds, counted = [], first_copies(cohort, twins)
    for repeat, number in enumerate(numbers):
        for fold in np.unique(number[counted & (number >= 0)]):
            test = number == fold
            train = counted & ~np.isin(twins, twins[test])
            folds.append(Fold(repeat, int(fold), test, train, counted))
    return folds
