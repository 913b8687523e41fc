"""What was read, matched and dropped, with a summary of outcomes and views."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survproto.data.cohort import DAYS_PER_YEAR, Cohort, Fact, Outcome, View
from survproto.data.scales import detect_scale
from survproto.errors import listed

_BLOCK = 4096


def describe(cohort: Cohort) -> pd.DataFrame:
    """The table that ``inspect`` prints and every run stores as ``account.csv``."""
    facts = [Fact("cohort", "name", cohort.name), Fact("cohort", "patients", str(len(cohort)))]
    if cohort.outcome is not None:
        facts += _outcome_facts(cohort.outcome)
    for name, view in cohort.views.items():
        facts += _view_facts(name, view)
    for name, column in cohort.covariates.items():
        numeric = pd.api.types.is_float_dtype(column)
        n = column.nunique()
        kind = "numeric" if numeric else "constant" if n == 1 else f"{n} categories"
        facts.append(Fact("covariates", str(name), f"{kind}, {column.isna().sum()} gaps"))
    if cohort.folds is not None:
        facts.append(Fact("folds", "repeats", str(cohort.folds.shape[1])))
        facts.append(Fact("folds", "never scored", str((cohort.folds < 0).all(axis=1).sum())))
    facts += [Fact("auxiliary", other.name, f"{len(other)} patients") for other in cohort.auxiliary]
    table = pd.DataFrame([*facts, *cohort.account], columns=list(Fact._fields))
    by_subject = np.argsort(pd.factorize(table["subject"])[0], kind="stable")
    return table.iloc[by_subject].reset_index(drop=True)


def overview(cohort: Cohort) -> list[str]:
    """The few lines that every run prints: what it uses and what it left out."""
    lines = [f"{cohort.name}: {len(cohort)} patients"]
    if cohort.outcome is not None and (known := ~np.isnan(cohort.outcome.time)).any():
        outcome = cohort.outcome[known]
        median, longest = (
            median_follow_up(outcome) / DAYS_PER_YEAR,
            outcome.time.max() / DAYS_PER_YEAR,
        )
        middle = "not reached" if np.isnan(median) else f"{median:.1f} years"
        lines[0] += "" if known.all() else f", {known.sum()} with an outcome"
        lines[0] += f", {outcome.event.sum()} events ({cohort.endpoint})"
        lines.append(f"Follow-up: median {middle}, longest {longest:.1f} years")
    views = [
        f"{name} ({len(view.features):,} features"
        + (")" if view.present.all() else f", {view.present.sum()} patients)")
        for name, view in cohort.views.items()
    ]
    lines += [
        f"Views: {', '.join(views) or 'none'}",
        f"Covariates: {listed(cohort.covariates, 20)}",
    ]
    lines[-1] += "".join(
        f" (not found: {f.value})"
        for f in cohort.account
        if f[:2] == ("clinical", "standard covariates not found")
    )
    lines += [f"Prior: {fact.value}" for fact in cohort.account if fact.subject == "prior"]
    lines += [
        f"Twins: {fact.fact} ({fact.value})" for fact in cohort.account if fact.subject == "twins"
    ]
    left_out: dict[str, list[str]] = {}
    for subject, fact, value in cohort.account:
        kind, _, reason = fact.partition(": ")
        if kind in ("dropped", "unusable"):
            count, _, names = value.partition(": ")
            if reason.startswith("column "):  # A faulty clinical column that nothing uses.
                continue
            # Features and files are named, because a count would not show a wrong choice.
            named = reason.startswith(("features", "columns")) or reason == "not used"
            detail = listed(names.split(", "), 4) if named else count
            left_out.setdefault(subject, []).append(f"{reason} ({detail})")
    return lines + [f"Left out of {name}: {'; '.join(parts)}" for name, parts in left_out.items()]


def median_follow_up(outcome: Outcome) -> float:
    """The reverse Kaplan-Meier median in days, or NaN if it is not reached.

    It is the median of the time to censoring, where a death counts as censored.
    """
    # The libraries that have this estimator take half a second or more to import.
    days, n_censored = np.unique(outcome.time[~outcome.event], return_counts=True)
    n_at_risk = len(outcome.time) - np.searchsorted(np.sort(outcome.time), days)
    still_followed = np.cumprod(1 - n_censored / n_at_risk)
    return next(iter(days[still_followed <= 0.5 + 1e-12]), np.nan)


def _outcome_facts(outcome: Outcome) -> Iterator[Fact]:
    known = outcome[~np.isnan(outcome.time)]
    yield Fact("outcomes", "events", f"{known.event.sum()} in {len(known.time)} patients")
    if len(known.time):
        median = median_follow_up(known)
        middle = "not reached" if np.isnan(median) else f"{median:g} days"
        span = f"times from {known.time.min():g} to {known.time.max():g} days"
        yield Fact("outcomes", "follow-up", f"median {middle} (reverse Kaplan-Meier), {span}")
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
