"""One set of subtypes for a cohort and for its saved model.

Patients are clustered by k-means on the leading principal components of their views, joined with
the network's fused code. A model keeps only the clusters' centres, and a patient gets the nearest.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from survproto.data.cohort import Cohort
from survproto.models.estimator import Estimator
from survproto.nn.kmeans import KMeans
from survproto.nn.records import Batch

KS = range(2, 7)
N_COMPONENTS = 10
MIN_PATIENTS = 5  # A centre is the mean of at least this many, so that it gives no patient away.
MIN_SHARE = 0.02
MAX_PATIENTS = 2000  # The centres are fitted on at most this many.
TOLERANCE = 0.04  # Stabilities that differ by less are taken as equal, and the larger K is chosen.
N_SUBSETS = 5
Centres = dict[str, np.ndarray]


@dataclass(frozen=True)
class SubtypeSettings:
    """How subtypes are found.

    Attributes:
        k: Their number, or ``None`` for the one that is most stable across folds.
        code_share: The share of the clustered variance that comes from the network's fused code.
    """

    k: Annotated[int, Field(ge=2, le=20)] | None = None
    code_share: Annotated[float, Field(ge=0, le=1)] = 0.05


@dataclass(frozen=True, eq=False)
class Profiles:
    """Patients as one model sees them.

    Attributes:
        parts: Each standardised view, and last the fused code.
        present: ``(n_parts, n_patients)``, which patient has which part.
    """

    parts: tuple[Tensor, ...]
    present: Tensor

    @classmethod
    def of(cls, model: Estimator, patients: Batch) -> "Profiles | None":
        """The profiles of preprocessed patients, if the model has codes."""
        if (codes := model.codes(patients)) is None:
            return None
        everyone = patients.present.new_ones(1, len(patients))
        return cls((*patients.views, codes), torch.cat([patients.present, everyone]))

    def nearest(self, centres: Centres) -> np.ndarray:
        """Each patient's subtype, counted from 1. A view that they lack plays no part."""
        widths = [part.shape[1] for part in self.parts]
        located = torch.tensor(centres["centres"]).split(widths, dim=1)
        distance = torch.zeros(())
        for x, present, centre, scale in zip(
            self.parts, self.present, located, centres["scales"].tolist(), strict=True
        ):
            own = centre.square().sum(1) - 2 * scale * (x @ centre.T)
            distance = distance + own * present[:, None]
        return distance.argmin(1).numpy() + 1


def candidates(
    model: Estimator, cohort: Cohort, train: np.ndarray, settings: SubtypeSettings
) -> tuple[dict[int, Centres], pd.DataFrame]:
    """For each K, the centres of the ``train`` patients' clusters and everyone's subtype.

    Args:
        model: A model that was fitted on the ``train`` patients. Without codes, it has no subtypes.
        cohort: All patients.
        train: A mask of the patients who are clustered.
        settings: Which K to try, and on what.

    Returns:
        The centres by K, in the order of their patients' mean risk, and one column of subtypes for
        each K, named as in ``column``.
    """
    if not model.has_codes:
        return {}, pd.DataFrame()
    patients = model.preprocessor.transform(cohort.blinded())
    return _candidates(model, patients, [train], settings)[0]


def add_subtypes(
    model: Estimator, cohort: Cohort, settings: SubtypeSettings, k: int | None = None
) -> None:
    """Give a model the subtypes of its training patients, where no folds' models can choose K.

    Unless ``k`` repeats an earlier choice, K is then the most stable over five clusterings that
    each leave out a fifth of the patients.
    """
    if not model.has_codes:
        return
    patients = model.preprocessor.transform(cohort.blinded())
    fifth = np.random.default_rng(model.seed).permutation(len(cohort)) % N_SUBSETS
    subsets = [fifth != left_out for left_out in range(N_SUBSETS * (not (k or settings.k)))]
    (centres, _), *others = _candidates(model, patients, [fifth >= 0, *subsets], settings)
    if centres:
        best = most_stable(stability([labels for _, labels in others], centres))
        model.subtypes = centres.get(k or best)


def assign(model: Estimator, cohort: Cohort) -> np.ndarray:
    """The subtypes of new patients, each from their own values alone."""
    profiles = Profiles.of(model, model.preprocessor.transform(cohort.blinded()))
    assert profiles and model.subtypes
    return profiles.nearest(model.subtypes)


def column(k: int) -> str:
    """The name of the column that holds the subtypes for this K."""
    return f"k{k}"


def stability(clusterings: Sequence[pd.DataFrame], ks: Iterable[int]) -> pd.Series:
    """For each K, the mean adjusted Rand index over all pairs of clusterings of the same patients.

    A clustering that found no K subtypes agrees with none. Without any pair, the index is NaN.
    """
    means = {}
    for k in ks:
        labels = [table.get(column(k)) for table in clusterings]
        indices = [
            0.0 if a is None or b is None else adjusted_rand_index(a.to_numpy(), b.to_numpy())
            for a, b in combinations(labels, 2)
        ]
        means[k] = np.mean(indices) if indices else np.nan
    return pd.Series(means, dtype=float)


def most_stable(stabilities: Mapping[int, float] | pd.Series) -> int:
    """The largest K that is about as stable as the best."""
    known = pd.Series(stabilities).fillna(0)
    return int(known.index[known >= known.max() - TOLERANCE].max())


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """Hubert and Arabie's index, for labels from 1. Importing scikit-learn's would slow a run."""
    counts = _contingency(first, second)
    both, in_first, in_second, n_pairs = (
        float(np.sum(n * (n - 1))) for n in (counts, counts.sum(1), counts.sum(0), counts.sum())
    )
    chance = in_first * in_second / n_pairs
    return (both - chance) / (((in_first + in_second) / 2 - chance) or np.inf)


def renumbered(labels: np.ndarray, like: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Give each cluster the number of the one in ``like`` that it overlaps ``among`` a mask."""
    counts = _contingency(labels[among], like[among], labels.max())
    numbers = counts.argmax(axis=1)
    rows, columns = linear_sum_assignment(counts, maximize=True)
    numbers[rows] = columns
    return numbers[labels - 1] + 1


def _contingency(first: np.ndarray, second: np.ndarray, n_rows: int = 0) -> np.ndarray:
    counts = np.zeros((int(max(first.max(), n_rows)), int(second.max())))
    np.add.at(counts, (first.astype(int) - 1, second.astype(int) - 1), 1)
    return counts


@torch.no_grad()
def _candidates(
    model: Estimator, patients: Batch, subsets: list[np.ndarray], settings: SubtypeSettings
) -> list[tuple[dict[int, Centres], pd.DataFrame]]:
    profiles, risk = Profiles.of(model, patients), model.risks(patients)
    assert profiles
    results = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(model.seed)
        for train in subsets:
            centres = _cluster(model, profiles, risk, np.flatnonzero(train), settings)
            labels = {column(k): profiles.nearest(own) for k, own in centres.items()}
            results.append((centres, pd.DataFrame(labels)))
    return results


def _cluster(
    model: Estimator,
    profiles: Profiles,
    risk: np.ndarray,
    train: np.ndarray,
    settings: SubtypeSettings,
) -> dict[int, Centres]:
    """K-means for each K. A cluster that is too small is given up, and its patients move on."""
    rows = train[torch.randperm(len(train))[:MAX_PATIENTS].numpy()]
    fewest = max(MIN_PATIENTS, MIN_SHARE * len(rows))
    ks = [k for k in ([settings.k] if settings.k else KS) if k * fewest <= len(rows)]
    if not ks:
        return {}
    *views, codes = (part[rows] for part in profiles.parts)
    scales = np.array([x.shape[1] ** -0.5 for x in views])  # A wide view weighs no more.
    x = torch.cat([view * scale for view, scale in zip(views, scales, strict=True)], dim=1)
    axes = torch.svd_lowrank(x.float(), min(max(N_COMPONENTS, *ks), *x.shape))[2].double()
    components = x @ axes
    share = settings.code_share
    views_scale, code_scale = (
        (part / max(float(values.var(0).sum()), 1e-12)) ** 0.5
        for part, values in ((1 - share, components), (share, codes))
    )
    points = torch.cat([components * views_scale, codes * code_scale], dim=1)
    back = torch.block_diag(axes.T, torch.eye(codes.shape[1]).double())
    scales = np.append(scales * views_scale, code_scale)

    found = {}
    for k in ks:
        centres = _k_means(points, k, model.nearest_prototype(codes, k))
        fitted = {"centres": (centres @ back).numpy(), "scales": scales}
        labels = profiles.nearest(fitted)
        large = np.bincount(labels[rows] - 1, minlength=k) >= fewest
        if large.sum() < (2 if settings.k else k):
            continue
        if not large.all():
            fitted["centres"] = fitted["centres"][large]
            labels = profiles.nearest(fitted)
        mean_risk = np.bincount(labels[train], risk[train])[1:] / np.bincount(labels[train])[1:]
        found[k] = {**fitted, "centres": fitted["centres"][mean_risk.argsort()]}
    return found


def _k_means(points: Tensor, k: int, prototypes: Tensor | None) -> Tensor:
    """The tightest clustering from random starts and from the patients' nearest prototypes."""
    k_means = KMeans("cpu", iterations=12, restarts=8)
    tried = [k_means(points, k)]
    if prototypes is not None and len(prototypes.unique()) == k:
        start = torch.stack([points[prototypes == label].mean(0) for label in range(k)])
        tried.append(k_means(points, k, start))
    return min(tried, key=lambda c: float(torch.cdist(points, c).amin(1).square().sum()))
