"""Turning clinical columns into the terms of a Cox model, as ``conf/analysis`` describes them."""

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from survproto.errors import UndefinedMetricError, UserError

MOST_LEVELS = 10
UNITS = {"age": "years", "stage": "stage", "grade": "grade"}  # Those of the standard columns.
_SINGULAR = {f"{unit}s": unit for unit in ("unit", "year", "month", "week", "day")}


@dataclass(frozen=True)
class Factor:
    """One clinical column and how to code it.

    Without ``above`` or ``exposed``, numbers enter as they are, and text as one term for each
    level against the commonest.

    Attributes:
        column: The column of ``annotations.csv``.
        label: Its name in tables and figures.
        per: The step that the hazard ratio of a number refers to.
        unit: What a number is measured in, if the column is not one of ``UNITS``.
        above: Contrast the values above this with the others.
        exposed: Wildcard patterns, in any letter case, for the values of the exposed group.
        reference: Patterns for the group it is compared with. Other values count as missing.
        note: A sentence to print with the analysis of a treatment.
    """

    column: str
    label: str
    per: float = 1
    above: float | None = None
    exposed: Sequence[str] = ()
    reference: Sequence[str] = ()
    note: str = ""
    unit: str = ""

    def __post_init__(self) -> None:
        numbers = (self.per, 0 if self.above is None else self.above)
        if not all(isinstance(number, int | float) for number in numbers) or self.per <= 0:
            raise UserError(
                f"In the analysis of {self.column}, above must be a number, "
                "and per must be a positive number."
            )
        lists = (self.exposed, self.reference)
        if bool(self.exposed) != bool(self.reference) or not all(
            isinstance(patterns, list | tuple) and not any(isinstance(p, bool) for p in patterns)
            for patterns in lists
        ):
            raise UserError(
                f"In the analysis of {self.column}, give exposed and reference together, each as a "
                'list, with "yes" and "no" in quotes.'
            )

    @classmethod
    def parse(cls, column: str, settings: Mapping[str, Any]) -> Self:
        """Build a factor from its entry in the config."""
        known = [field.name for field in fields(cls)][1:]
        if not isinstance(settings, Mapping) or not set(settings) <= set(known):
            raise UserError(f"The analysis of {column} takes only the keys {', '.join(known)}.")
        label = str(settings.get("label", column))
        unit = str(settings.get("unit") or UNITS.get(column, ""))
        if unit not in label.lower() and label.endswith(f" {settings.get('above')}"):
            label += f" {unit}"
        return cls(column, **{**settings, "label": label, "unit": unit})

    def terms(self, annotations: pd.DataFrame) -> pd.DataFrame:
        """Code the column as float terms, NaN where it is missing."""
        if self.column not in annotations:
            raise UndefinedMetricError(f"the cohort has no column {self.column}")
        values = annotations[self.column]
        numeric = pd.api.types.is_any_real_numeric_dtype(values)
        if self.exposed:
            text = values.map("{:g}".format if numeric else str).where(values.notna(), "")
            matches = [_matches(text, patterns) for patterns in (self.exposed, self.reference)]
            coded = {self.label: np.select(matches, [1.0, 0.0], np.nan)}
        elif self.above is not None:
            if not numeric:
                raise UndefinedMetricError(f"the column {self.column} is not numeric")
            coded = {self.label: values > self.above}
        elif numeric:
            unit = self.unit or "units"
            step = _SINGULAR.get(unit, unit) if self.per == 1 else f"{self.per:g} {unit}"
            coded = {f"{self.label}, per {step}": values / self.per}
        else:
            levels = values.value_counts().index
            if len(levels) > MOST_LEVELS:
                raise UndefinedMetricError(f"it has more than {MOST_LEVELS} levels")
            coded = {f"{self.label}: {v} vs {levels[0]}": values == v for v in levels[1:]}
        terms = pd.DataFrame(coded, index=values.index, dtype=float).where(values.notna(), axis=0)
        terms = terms.where(np.isfinite(terms))
        if not (terms.nunique() > 1).any():
            raise UndefinedMetricError("it does not vary among these patients")
        return terms


@dataclass(frozen=True)
class Analysis:
    """The clinical factors to adjust for, and the treatments to look at within risk groups."""

    factors: tuple[Factor, ...]
    treatments: tuple[Factor, ...]

    @classmethod
    def parse(cls, config: Mapping[str, Any]) -> Self:
        """Check and read an ``analysis`` config. An entry set to null is left out."""
        known = [field.name for field in fields(cls)]
        if not isinstance(config, Mapping) or not all(
            key in known and isinstance(entries or {}, Mapping) for key, entries in config.items()
        ):
            raise UserError("The analysis takes factors and treatments, each keyed by column name.")
        factors, treatments = (
            tuple(Factor.parse(*e) for e in (config.get(key) or {}).items() if e[1] is not None)
            for key in known
        )
        for treatment in treatments:
            if not treatment.exposed and treatment.above is None:
                raise UserError(
                    f"In the analysis of {treatment.column}, a treatment needs either exposed and "
                    "reference, or above, to tell the treated patients from the others."
                )
        return cls(factors, treatments)


def _matches(text: pd.Series, patterns: Sequence[str]) -> np.ndarray:
    found = {
        v for p in patterns for v in text.unique() if fnmatch.fnmatch(v.lower(), str(p).lower())
    }
    return text.isin(found).to_numpy()
