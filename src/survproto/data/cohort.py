"""``Cohort``, the only form that data takes once it has been read."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

DAYS_PER_YEAR = 365.25
STANDARD_COVARIATES = ("age", "sex", "stage", "grade")


class Fact(NamedTuple):
    """One line of the record of what was read, matched and dropped, which becomes ``account.csv``.

    Only a ``fact`` that starts with ``dropped:`` or ``unusable:`` may name a patient or quote a
    cell, and only in a ``value`` that starts with a count, as in ``3: P1, P2, P3``.
    """

    subject: str
    fact: str
    value: str


@dataclass(frozen=True, eq=False)
class View:
    """One kind of measurement. Subsets of a cohort share its matrix instead of copying it.

    Attributes:
        features: Unique feature names, in any order.
        values: ``(n_samples, n_features)`` float32 in any memory layout; NaN is an empty cell.
        rows: For each patient of the cohort, their row of ``values``, or -1 if they lack the view.
    """

    features: pd.Index
    values: np.ndarray
    rows: np.ndarray

    @property
    def present(self) -> np.ndarray:
        """Which patients have this view."""
        return self.rows >= 0

    def matrix(self, columns: np.ndarray) -> np.ndarray:
        """Copy the given columns, for the patients who have this view."""
        return self.values[np.ix_(self.rows[self.present], columns)]


@dataclass(frozen=True, eq=False)
class Outcome:
    """Follow-up in days (float64), and whether it ended in the event (bool)."""

    time: np.ndarray
    event: np.ndarray

    def __getitem__(self, index: np.ndarray) -> Self:
        return replace(self, time=self.time[index], event=self.event[index])


@dataclass(frozen=True, eq=False)
class Cohort:
    """Patients and what is known of them. Every array and frame follows the order of ``patients``.

    Attributes:
        name: The data set's name.
        patients: Unique ids as text. Readers sort them, so a file's row order changes nothing.
        views: The omics, by name. Every patient has at least one.
        covariates: Clinical predictors: floats are numeric, others categorical; NaN is a gap.
        annotations: Clinical columns for the report and its clinical-only model; never predictors.
            Age, sex, stage and grade have these names here, whatever the files call them.
        outcome: ``None`` for patients who are only to be scored.
        strata: The source cohort of each patient, where several were joined.
        stratified: Whether risk sets stay within each stratum.
        folds: Fixed test folds, one integer column per repeat; -1 is a patient never scored.
        auxiliary: Other cohorts to learn from. They share no patient with this one.
        simulated: Whether the patients are generated.
        account: What was read, matched and dropped, and why.
    """

    name: str
    patients: pd.Index
    views: Mapping[str, View]
    covariates: pd.DataFrame
    annotations: pd.DataFrame
    outcome: Outcome | None = None
    strata: np.ndarray | None = None
    stratified: bool = False
    folds: pd.DataFrame | None = None
    auxiliary: tuple["Cohort", ...] = ()
    simulated: bool = False
    account: tuple[Fact, ...] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.patients)

    def __getitem__(self, index: np.ndarray) -> Self:
        """The patients at these positions, or under this boolean mask."""
        return replace(
            self,
            patients=self.patients[index],
            views={name: replace(view, rows=view.rows[index]) for name, view in self.views.items()},
            covariates=self.covariates.iloc[index],
            annotations=self.annotations.iloc[index],
            outcome=None if self.outcome is None else self.outcome[index],
            strata=None if self.strata is None else self.strata[index],
            folds=None if self.folds is None else self.folds.iloc[index],
        )

    @property
    def observed(self) -> Outcome:
        """The outcomes, for code that cannot work without them."""
        if self.outcome is None:
            raise ValueError(f"cohort {self.name} has no outcomes")
        return self.outcome

    @property
    def endpoint(self) -> str:
        """What the outcomes are, in words, such as ``overall survival``."""
        recorded = (f.value for f in self.account if f[:2] == ("outcomes", "endpoint"))
        return next(recorded, "survival")

    def blinded(self) -> Self:
        """The same patients without anything that tells their outcome."""
        return replace(self, outcome=None, annotations=self.annotations[[]], auxiliary=())

    def fingerprint(self) -> str:
        """A digest of all that a model can learn from, in any order of views and features."""
        digest = hashlib.sha256()
        table = self.covariates.sort_index(axis=1).set_axis(self.patients)
        digest.update(table.to_csv().encode())
        for part in (self.observed.time, self.observed.event) if self.outcome else ():
            digest.update(part.tobytes())
        for name, view in sorted(self.views.items()):
            order = view.features.argsort()
            digest.update("\n".join([name, *view.features[order]]).encode())
            digest.update(view.present.tobytes())
            for start in range(0, len(order), 4096):
                block = view.matrix(order[start : start + 4096])
                digest.update(np.nan_to_num(block, copy=False, nan=np.inf).tobytes())
        for other in self.auxiliary:
            digest.update(other.fingerprint().encode())
        return digest.hexdigest()
