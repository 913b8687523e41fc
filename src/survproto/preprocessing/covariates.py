"""Encoding clinical covariates, as the training patients dictate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survproto.data.assembly.clinical import Levels
from survproto.errors import UserError

MIN_LEVEL_COUNT = 3  # a category seen less often teaches nothing, and is treated as a gap


@dataclass(frozen=True)
class CovariateEncoder:
    """Standardises numbers and centres category indicators. A gap becomes the training mean.

    Attributes:
        levels: For each covariate its categories, or ``None`` if it is numeric.
        mean: Of each encoded column.
        sd: Likewise; ½ for every indicator, so that a rare category is not inflated.
        reach: How far from its mean a column can credibly be: twice its training range.
    """

    levels: Levels
    mean: np.ndarray
    sd: np.ndarray
    reach: np.ndarray

    @classmethod
    def fit(cls, covariates: pd.DataFrame) -> Self:
        levels: dict[str, list[str] | None] = {}
        for name, column in covariates.sort_index(axis=1).items():
            counts = column.value_counts()
            common = sorted(counts.index[counts >= MIN_LEVEL_COUNT])
            levels[str(name)] = None if pd.api.types.is_float_dtype(column) else common
        table = _expand(covariates, levels)
        numeric = [k is None for k in levels.values() for _ in ([k] if k is None else k)]
        sd = table.std(ddof=0).where(np.array(numeric, dtype=bool), 0.5)
        varies = table.nunique() > 1  # a constant column stays at 0, whatever new patients have
        reach = (2 * (table.max() - table.min())).where(varies, np.inf)
        parts = (table.mean().fillna(0), sd.where(varies, np.inf), reach)
        return cls(levels, *(part.to_numpy(float) for part in parts))

    @property
    def columns(self) -> list[str]:
        """Names of the encoded columns, such as ``age`` and ``sex=male``."""
        return list(_expand(pd.DataFrame(columns=list(self.levels)), self.levels))

    def centred(self, covariates: pd.DataFrame) -> pd.DataFrame:
        """The encoded columns less their means, with NaN for gaps and unseen categories."""
        if absent := [name for name in self.levels if name not in covariates]:
            raise UserError(f"The model uses the covariates {absent}, which these patients lack.")
        return _expand(covariates, self.levels) - self.mean

    def transform(self, covariates: pd.DataFrame) -> np.ndarray:
        """``(n_patients, n_columns)`` float64."""
        values = self.centred(covariates).to_numpy().clip(-self.reach, self.reach)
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
        if pd.api.types.is_float_dtype(column):  # a few patients' categories can all look numeric
            column = column.map("{:g}".format)
        for category in categories:
            columns[f"{name}={category}"] = column.eq(category).where(column.isin(categories))
    return pd.DataFrame(columns, index=covariates.index, dtype=float)
