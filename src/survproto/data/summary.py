"""What was read, matched and dropped, with a summary of outcomes and views."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort, Fact, Outcome, View
from survproto.data.scales import detect_scale

_BLOCK = 4096


def describe(cohort: Cohort) -> pd.DataFrame:
    """The account that ``inspect`` prints and every run stores: ``subject, fact, value``."""
    facts = [Fact("cohort", "name", cohort.name), Fact("cohort", "patients", str(len(cohort)))]
    if cohort.outcome is not None:
        facts += _outcome_facts(cohort.outcome)
    for name, view in cohort.views.items():
        facts += _view_facts(name, view)
    for name, column in cohort.covariates.items():
        numeric = pd.api.types.is_float_dtype(column)
        kind = "numeric" if numeric else f"{column.nunique()} categories"
        facts.append(Fact("covariates", str(name), f"{kind}, {column.isna().sum()} gaps"))
    if cohort.folds is not None:
        facts.append(Fact("folds", "repeats", str(cohort.folds.shape[1])))
        facts.append(Fact("folds", "never scored", str((cohort.folds < 0).all(axis=1).sum())))
    facts += [Fact("auxiliary", other.name, f"{len(other)} patients") for other in cohort.auxiliary]
    table = pd.DataFrame([*facts, *cohort.account], columns=list(Fact._fields))
    by_subject = np.argsort(pd.factorize(table["subject"])[0], kind="stable")
    return table.iloc[by_subject].reset_index(drop=True)


def _outcome_facts(outcome: Outcome) -> Iterator[Fact]:
    known = outcome[~np.isnan(outcome.time)]
    yield Fact("outcomes", "events", f"{known.event.sum()} in {len(known.time)} patients")
    if len(known.time):
        low, median, high = np.quantile(known.time, [0, 0.5, 1])
        yield Fact("outcomes", "follow-up", f"median {median:g} days, from {low:g} to {high:g}")
        yield Fact("outcomes", "times of zero", str((known.time == 0).sum()))


def _view_facts(name: str, view: View) -> Iterator[Fact]:
    n_patients, n_features = int(view.present.sum()), len(view.features)
    yield Fact(name, "patients", f"{n_patients} of {len(view.rows)}")
    yield Fact(name, "features", str(n_features))
    if n_patients:
        n_blocks = -(-n_features // _BLOCK)
        yield Fact(name, "scale", detect_scale(view.matrix(view.features.argsort()[::n_blocks])))
        blocks = np.array_split(np.arange(n_features), n_blocks)
        n_empty = sum(int(np.isnan(view.matrix(block)).sum()) for block in blocks)
        yield Fact(name, "empty cells", f"{n_empty} ({n_empty / n_patients / n_features:.1%})")
