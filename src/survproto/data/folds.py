"""Which patients are tested together."""

from dataclasses import dataclass

import numpy as np

from survproto.data.cohort import Cohort
from survproto.errors import UserError


@dataclass(frozen=True)
class Fold:
    """One test set, as a mask over the cohort. Everyone else is trained on."""

    repeat: int
    fold: int
    test: np.ndarray


def stratified_folds(cohort: Cohort, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Give each patient a fold number, with events and strata spread evenly over the folds."""
    strata = np.zeros(len(cohort)) if cohort.strata is None else cohort.strata
    order = np.lexsort((rng.permutation(len(cohort)), strata, cohort.observed.event))
    return order.argsort() % n_folds


def make_folds(
    cohort: Cohort, n_folds: int = 5, repeats: int = 1, seed: int = 0, fixed: bool = True
) -> list[Fold]:
    """The cohort's own folds if it has any and ``fixed`` is true, else seeded stratified ones."""
    if fixed and cohort.folds is not None:
        if repeats > cohort.folds.shape[1]:
            raise UserError(
                f"cv.repeats is {repeats}, but the folds file of {cohort.name} has "
                f"{cohort.folds.shape[1]}. cv.fixed=false draws new folds."
            )
        numbers = list(cohort.folds.to_numpy().T[:repeats])
    elif n_folds > len(cohort):
        raise UserError(f"cv.folds is {n_folds}, but {cohort.name} has {len(cohort)} patients.")
    else:
        numbers = [
            stratified_folds(cohort, n_folds, np.random.default_rng([seed, r]))
            for r in range(repeats)
        ]
    return [
        Fold(repeat, int(fold), number == fold)
        for repeat, number in enumerate(numbers)
        for fold in np.unique(number[number >= 0])
    ]
