"""Encoding clinical covariates, by what the training patients show."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from survproto.data.assembly.clinical import Levels
from survproto.errors import UserError

MIN_LEVEL_COUNT = 3  # A category that is seen less often teaches nothing, and counts as a gap.
MAX_Z = 10.0


@dataclass(frozen=True)
class CovariateEncoder:
    """Standardises numbers and centres category indicators. A gap becomes the training mean.

    Attributes:
        levels: For each covariate its categories, or ``None`` if it is numeric.
        mean: The training mean of each encoded column.
        sd: Its standard deviation. It is ½ for an indicator, so that a rare category is not
            inflated, and infinite for a constant column, which is then always encoded as 0.
        max_distance: A value is held to within this distance of its column's mean.
    """

    levels: Levels
    mean: np.ndarray
    sd: np.ndarray
    max_distance: np.ndarray

    @classmethod
    def fit(cls, covariates: pd.DataFrame) -> Self:
        """Find each covariate's categories, mean and spread."""
        levels: dict[str, list[str] | None] = {}
        for name, column in covariates.sort_index(axis=1).items():
            counts = column.value_counts()
            common = sorted(counts.index[counts >= MIN_LEVEL_COUNT])
            levels[str(name)] = None if pd.api.types.is_float_dtype(column) else common
        table = _expand(covariates, levels)
        numeric = [k is None for k in levels.values() for _ in ([k] if k is None else k)]
        sd = table.std(ddof=0).where(np.array(numeric, dtype=bool), 0.5)
        sd = sd.where(table.nunique() > 1, np.inf)
        parts = (table.mean().fillna(0), sd, MAX_Z * sd)
        return cls(levels, *(part.to_numpy(float) for part in parts))

    @property
    def columns(self) -> list[str]:
        """Names of the encoded columns, such as ``age`` and ``sex=male``."""
        return list(_expand(pd.DataFrame(columns=list(self.levels)), self.levels))

    @property
    def needed(self) -> Levels:
        """The ``levels`` of the covariates that can move a score, which a constant one cannot."""
        varies = iter(np.isfinite(self.sd))
        widths = {name: 1 if kinds is None else len(kinds) for name, kinds in self.levels.items()}
        return {name: self.levels[name] for name, n in widths.items() if sum(islice(varies, n))}

    def ignored(self) -> Self:
        """An encoder that needs no covariate, and gives every patient the training means."""
        return replace(self, sd=np.full_like(self.sd, np.inf))

    def centred(self, covariates: pd.DataFrame) -> pd.DataFrame:
        """The encoded columns less their means, with NaN for gaps and unseen categories."""
        if absent := [name for name in self.needed if name not in covariates]:
            raise UserError(f"The model uses the covariates {absent}, which these patients lack.")
        given = covariates[list(self.needed)].reindex(columns=list(self.levels))
        return _expand(given, self.levels) - self.mean

    def transform(self, covariates: pd.DataFrame) -> np.ndarray:
        """The encoded covariates, as ``(n_patients, n_columns)`` float64."""
        values = self.centred(covariates).to_numpy().clip(-self.max_distance, self.max_distance)
        return np.nan_to_num(values / self.sd)


def _expand(covariates: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    columns = {}
    for name, categories in levels.items():
        column = covariates[name]
        if categories is None:
            columns[name] = pd.to_numeric(column, errors="coerce")
            if len(words := column[columns[name].isna()].dropna()):
                raise UserError(f"The model takes {name} as a number, not {words.iloc[0]!r}.")
            continue
        if pd.api.types.is_float_dtype(column):  # A few patients' categories can all look numeric.
            column = column.map("{:g}".format)
        for category in categories:
            columns[f"{name}={category}"] = column.eq(category).where(column.isin(categories))
    return pd.DataFrame(columns, index=covariates.index, dtype=float)
