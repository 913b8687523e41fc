"""Joining several cohorts: pooled on their shared features, or attached to one to learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from survproto.data.cohort import Cohort, Fact, Outcome, View
from survproto.data.features import respell
from survproto.data.ids import patient_key
from survproto.errors import UserError, listed
from survproto.formats.cells import as_text

_MIN_OVERLAP = 0.5
_CALLS_SPAN = 2  # Mutations and copy-number calls may be nearly all zero in one cohort.


def pool(name: str, members: Sequence[Cohort], stratified: bool) -> Cohort:
    """One cohort of all the members' patients, on the features that they all have."""
    patients = pd.Index(np.concatenate([m.patients for m in members]), dtype=object, name="patient")
    strata = np.repeat(np.array([m.name for m in members], dtype=object), list(map(len, members)))
    twice = patients.map(patient_key).duplicated(keep=False)
    if twice.any():
        raise UserError(
            f"{listed(pd.unique(strata[twice]))} share patients, who could then be both trained "
            f"on and tested: {listed(patients[twice].unique())}."
        )
    names = dict.fromkeys(view for member in members for view in member.views)
    outcomes = [member.observed for member in members]
    cohort = Cohort(
        name,
        patients,
        {view: _pool_view(view, members) for view in names},
        covariates=_stack([member.covariates for member in members], patients),
        annotations=_stack([member.annotations for member in members], patients),
        outcome=Outcome(
            np.concatenate([outcome.time for outcome in outcomes]),
            np.concatenate([outcome.event for outcome in outcomes]),
        ),
        strata=strata,
        stratified=stratified,
        account=(
            Fact("cohort", "risk sets", "within each cohort" if stratified else "pooled"),
            *(Fact(m.name, "patients", str(len(m))) for m in members),
            Fact("outcomes", "endpoint", " or ".join(sorted({m.endpoint for m in members}))),
            *(Fact(f"{m.name}: {s}", fact, value) for m in members for s, fact, value in m.account),
        ),
    )
    return cohort[patients.argsort()]


def with_auxiliary(target: Cohort, others: Sequence[Cohort]) -> Cohort:
    """Attach cohorts to learn from, without the target's patients and in its feature names."""
    own = set(map(patient_key, target.patients))
    kept, facts = [], []
    for other in others:
        views = _respelled(other.views, target.views)
        shared = {n: v.features.isin(target.views[n].features).sum() for n, v in views.items()}
        if not any(shared.values()):
            view = next(iter(views))
            raise UserError(
                f"The auxiliary cohort {other.name} shares no feature with {target.name}. "
                f"In {view} it has {listed(views[view].features, 3)}; {target.name} has "
                f"{listed(target.views[view].features, 3)}."
            )
        new = np.array([patient_key(id) not in own for id in other.patients])
        counts = ", ".join(f"{count} in {view}" for view, count in shared.items())
        facts.append(Fact("auxiliary", f"{other.name}: shared features", counts))
        if not new.all():
            removed = f"dropped: patients of {other.name} who are in {target.name}"
            facts.append(Fact("auxiliary", removed, str((~new).sum())))
        if new.any():
            kept.append(replace(other, views=views, folds=None)[new])
    return replace(target, auxiliary=tuple(kept), account=(*target.account, *facts))


def _respelled(views: Mapping[str, View], like: Mapping[str, View]) -> dict[str, View]:
    return {
        name: replace(view, features=pd.Index(respell(view.features, like[name].features), object))
        for name, view in views.items()
    }


def _pool_view(name: str, members: Sequence[Cohort]) -> View:
    views = [(member.name, member.views[name]) for member in members if name in member.views]
    spelled = [pd.Index(respell(view.features, views[0][1].features)) for _, view in views]
    shared = pd.Index(sorted(set.intersection(*map(set, spelled))), dtype=object)
    if shared.empty:
        examples = "; ".join(f"{member} has {listed(view.features, 2)}" for member, view in views)
        raise UserError(f"The cohorts have no {name} feature in common: {examples}.")
    parts = [
        view.matrix(features.get_indexer(shared))
        for (_, view), features in zip(views, spelled, strict=True)
    ]
    _check_scales(name, {member: part for (member, _), part in zip(views, parts, strict=True)})
    present = np.concatenate(
        [m.views[name].present if name in m.views else np.zeros(len(m), bool) for m in members]
    )
    return View(shared, np.concatenate(parts), np.where(present, present.cumsum() - 1, -1))


def _check_scales(view: str, parts: Mapping[str, np.ndarray]) -> None:
    """Refuse cohorts whose values barely overlap, as counts, logarithms and z-scores do."""
    samples = {name: part[:, :: part.shape[1] // 4096 + 1] for name, part in parts.items()}
    ranges = {
        name: np.nanquantile(sample, [0.05, 0.95])
        for name, sample in samples.items()
        if not np.isnan(sample).all()
    }
    for (one, a), (other, b) in combinations(ranges.items(), 2):
        lows, highs = np.arcsinh([a, b]).T  # Counts differ severalfold between sequencers.
        overlap, span = highs.min() - lows.max(), highs.max() - lows.min()
        if span > _CALLS_SPAN and overlap < _MIN_OVERLAP * span:
            raise UserError(
                f"The cohorts' {view} values are on different scales: most lie from {a[0]:.3g} to "
                f"{a[1]:.3g} in {one}, and from {b[0]:.3g} to {b[1]:.3g} in {other}. Pool cohorts "
                "of one scale, or learn from the others through dataset.auxiliary."
            )


def _stack(frames: Sequence[pd.DataFrame], patients: pd.Index) -> pd.DataFrame:
    """The union of the columns. One that is numeric in some cohorts only becomes text."""
    columns = {}
    for name in dict.fromkeys(name for frame in frames for name in frame):
        parts = [frame[name] for frame in frames if name in frame]
        if not all(map(pd.api.types.is_float_dtype, parts)):
            parts = [part.map(as_text, na_action="ignore").astype(object) for part in parts]
        columns[name] = pd.concat(parts).reindex(patients)
    return pd.DataFrame(columns, index=patients)
