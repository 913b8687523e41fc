"""Whether new patients' covariates are recorded as a model's training patients' were."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort, Fact
from survproto.errors import listed
from survproto.preprocessing.covariates import MIN_LEVEL_COUNT, CovariateEncoder

MIN_PATIENTS = 5  # Fewer may all lack a covariate, or all have the same value, by chance.
MAX_Z = 50.0  # A skewed measurement can be far out, but not this far.
MAX_AGE = 120
MAX_DECADES = 12
OMICS_ONLY = "or score from the omics alone with dataset.covariates=[]"


def covariate_findings(encoder: CovariateEncoder, cohort: Cohort) -> Iterator[Fact | str]:
    """Facts about what is imputed, and problems as sentences with their remedies."""
    needed, given = encoder.needed, cohort.covariates
    if absent := [name for name in needed if name not in given]:
        yield f"These patients lack the covariates {listed(absent, 20)}. Add them, {OMICS_ONLY}."
    empty = [name for name in needed if name in given and given[name].isna().all()]
    if empty and 2 * len(empty) >= len(needed) and len(cohort) >= MIN_PATIENTS:
        yield f"No patient has a value for {listed(empty, 20)}. Fill in the values, {OMICS_ONLY}."
    moments = dict(zip(encoder.columns, zip(encoder.mean, encoder.sd, strict=True), strict=True))
    for name in (name for name in needed if name not in absent + empty):
        column = given[name].set_axis(cohort.patients).dropna()
        if (levels := needed[name]) is None:
            yield from _number_problems(name, column, *moments[name])
        elif not pd.api.types.is_float_dtype(column):
            yield from _category_findings(name, column, levels)


def _number_problems(name: str, column: pd.Series, mean: float, sd: float) -> Iterator[str]:
    numbers = pd.to_numeric(column, errors="coerce")
    if len(words := column[numbers.isna()]):
        yield f"The model takes {name} as a number, not {words.iloc[0]!r}. Correct the cell."
        return
    is_ordinal = name in ("stage", "grade") and mean >= 1
    if is_ordinal and numbers.isin(range(5)).all():
        return  # Any stage can occur, and a study may take patients of one stage only.
    is_age = name == "age" and mean - 2 * sd > MAX_DECADES
    z, n = (numbers - mean) / sd, len(numbers)
    far = abs(z.median()) > 3 + MAX_Z / np.sqrt(n)
    other_spread = n >= MIN_PATIENTS and z.std() > 0 and not 1 / 5 < z.std() < 5
    rescaled = other_spread and abs(z.median()) > 2
    impossible = ((numbers < 0) & (is_age or is_ordinal)) | ((numbers > MAX_AGE) & is_age)
    wild = (z.abs() > MAX_Z) | impossible
    trained = f"In training it had a mean of {mean:.3g} and a standard deviation of {sd:.3g}."
    if far or rescaled or 3 * wild.sum() > n or (is_age and numbers.max() <= MAX_DECADES):
        example = numbers[z.abs().idxmax()]
        yield f"{name} is {example:g}, for example. {trained} Give it in that unit, {OMICS_ONLY}."
    elif wild.any():
        yield (
            f"{name} is {numbers[wild].iloc[0]:g} for {listed(numbers.index[wild], 1)}. {trained} "
            "Correct the cell, or empty it."
        )


def _category_findings(name: str, column: pd.Series, levels: list[str]) -> Iterator[Fact | str]:
    unseen = column[~column.isin(levels)]
    if unseen.empty:
        return
    numbered = unseen.str.isdigit().all() and not any(map(str.isdigit, levels))
    if len(unseen) == len(column) and (numbered or len(column) >= MIN_LEVEL_COUNT):
        yield (
            f"{name} is coded as {listed(unseen.unique())}, and the model knows it as "
            f"{listed(levels, 20)}. Recode it, {OMICS_ONLY}."
        )
    else:
        counted = f"{len(unseen)} patients: {listed(unseen.unique())}"
        yield Fact("clinical", f"{name}: categories new to the model, imputed", counted)
