"""Generated cohorts whose subtypes, true risk and prognostic features are known."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from survproto.data.assembly.outcomes.endpoints import OutcomeFormat
from survproto.data.cohort import DAYS_PER_YEAR, Cohort, Fact
from survproto.data.sources.frames import cohort_from_frames
from survproto.errors import UserError

N_FACTORS = 8
DEFAULT_FEATURES = {"mrna": 300, "mirna": 100, "cnv": 100, "methylation": 100}


def simulate(
    name: str = "simulated",
    views: Sequence[str] | None = None,
    covariates: Collection[str] = (),
    complete: bool = True,
    auxiliary: Sequence[str] = (),
    n_patients: int = 300,
    n_features: Mapping[str, int] = DEFAULT_FEATURES,
    n_subtypes: int = 3,
    signal: float = 1.0,
    missing: float = 0.0,
    seed: int = 0,
    features: Mapping[str, Sequence[str]] | None = None,
    scoring: bool = False,
) -> Cohort:
    """Draw a cohort. Every seed draws new patients from the same population.

    All views reflect eight latent factors, whose means depend on the subtype. The first factor sets
    the omics' share of the hazard, and only the tenth of the features named ``<view>_planted_<i>``
    reflects it. Age and stage add a smaller share. ``mirna`` comes as linear counts. The
    annotations hold ``subtype`` and ``true_risk``.

    Args:
        name: The cohort's name.
        views: Which of ``n_features`` to draw; by default mRNA and miRNA.
        covariates: Any of age, sex and stage, or ``standard`` for all.
        complete: Whether to drop patients who lack a view.
        auxiliary: Must be empty: no real cohort shares these features.
        n_patients: How many to draw.
        n_features: The width of each view.
        n_subtypes: Clusters of patients.
        signal: Scales the log-hazard; 0 makes the outcomes pure noise.
        missing: The chance that a patient lacks a view. Each keeps at least one.
        seed: Of the patients.
        features: A saved model's features, whose views are then the ones drawn.
        scoring: Whether a saved model is to score the patients, who then need no event.
    """
    views = list(features or views or ("mrna", "mirna"))
    if unknown := [view for view in views if view not in n_features]:
        raise UserError(f"The simulated cohort has {', '.join(n_features)}, but no {unknown[0]}.")
    if auxiliary:
        raise UserError("The simulated cohort shares no features with any auxiliary cohort.")
    if min(n_patients, n_subtypes, *n_features.values()) < 1 or not 0 <= missing < 1:
        raise UserError("The simulated cohort needs positive sizes, and `missing` below 1.")

    rng = np.random.default_rng(seed)
    patients = pd.Index([f"SIM{seed}-{i:06d}" for i in range(n_patients)])
    subtype = rng.integers(n_subtypes, size=n_patients)
    centres = np.random.default_rng(0).normal(scale=0.7, size=(n_subtypes, N_FACTORS))
    factors = (centres - centres.mean(0))[subtype] + rng.normal(size=(n_patients, N_FACTORS))
    age, stage = rng.normal(60, 10, n_patients).round(), rng.integers(1, 5, n_patients)
    risk = signal * (1.2 * factors[:, 0] + 0.03 * (age - 60) + 0.3 * (stage - 2.5))
    death = 4 * DAYS_PER_YEAR * (rng.exponential(size=n_patients) / np.exp(risk)) ** (1 / 1.2)
    last_contact = rng.uniform(0.5, 12, n_patients) * DAYS_PER_YEAR
    outcome = {"time": np.ceil(np.minimum(death, last_contact)), "event": death <= last_contact}
    clinical = {"age": age, "sex": rng.choice(["female", "male"], n_patients), "stage": stage}

    frames, kept = {}, rng.integers(len(views), size=n_patients)
    for v, view in enumerate(sorted(views)):
        frame = _draw_view(
            view, n_features[view], factors, np.random.default_rng([seed, *view.encode()])
        )
        frames[view] = frame.set_axis(patients)[(rng.random(n_patients) >= missing) | (kept == v)]
    cohort = cohort_from_frames(
        frames,
        pd.DataFrame(outcome, patients),
        pd.DataFrame(clinical, patients),
        name=name,
        covariates=covariates,
        complete=complete,
        features=dict.fromkeys(frames, ()),
        scoring=scoring,
        outcome_format=OutcomeFormat(time_unit="days"),
    )
    drawn = patients.get_indexer(cohort.patients)
    return replace(
        cohort,
        annotations=cohort.annotations.assign(subtype=subtype[drawn], true_risk=risk[drawn]),
        simulated=True,
        account=(Fact("cohort", "source", f"simulated with seed {seed}"), *cohort.account),
    )


def _draw_view(
    view: str, width: int, factors: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    population = np.random.default_rng(list(view.encode()))
    planted = np.arange(width) < max(1, width // 10)
    loadings = population.normal(scale=0.3, size=(N_FACTORS, width)) * ~planted
    loadings[0] = population.choice([-1.0, 1.0], width) * planted
    values = rng.standard_normal((len(factors), width), dtype=np.float32)
    values += factors @ loadings
    if view == "mirna":
        values = np.exp(values + population.uniform(3, 7, width)).round()
    names = [f"{view}_planted_{i}" if planted[i] else f"{view}_{i}" for i in range(width)]
    return pd.DataFrame(values, columns=names)
