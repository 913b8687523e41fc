"""The hospital of each patient, and other groups of patients that belong together."""

import re

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort
from survproto.data.ids import patient_key
from survproto.errors import UserError, listed
from survproto.formats.cells import as_text
from survproto.formats.labels import column_key

SITE = "site"
_SITE_COLUMN = re.compile(
    r"((study|tissue source) )?(site|hospital|cent(er|re)|institution)( id| code)?"
)


def sites(cohort: Cohort) -> pd.Series | None:
    """Each patient's hospital, from a column or else a TCGA barcode, if there are several."""
    columns = (name for name in cohort.annotations if _SITE_COLUMN.fullmatch(column_key(name)))
    if column := min(columns, key=len, default=None):
        found = cohort.annotations[column].map(as_text, na_action="ignore")
    else:  # The second field of a barcode is the tissue source site.
        found = pd.Series(cohort.patients).map(patient_key).str.extract(r"^TCGA-(\w\w)-")[0]
    return found.reset_index(drop=True) if found.nunique() > 1 else None


def groups(cohort: Cohort, column: str) -> np.ndarray:
    """A number for each patient's value in a clinical column. A gap is a group of its own."""
    table = cohort.annotations.assign(**cohort.covariates)
    names = {column_key(name): name for name in table}
    if column_key(column) in names:
        values = table[names[column_key(column)]]
    elif column != SITE or (values := sites(cohort)) is None:
        raise UserError(
            f"cv.groups: {cohort.name} has no column {column!r}. It has {listed(table, 40)}. "
            f"Without a column, cv.groups={SITE} needs TCGA barcodes from several hospitals."
        )
    codes = pd.factorize(values)[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
