"""Simulated cohorts for error_rates.py: their cross-validated predictions, and the truth.

A cohort has two covariates that always matter, and two views. The first view matters only if the
design has an effect, and the second never does. Each fold fits the four models of ``MODELS``.
"""

from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from survproto import SurvivalModel
from survproto.concordance import harrell_c
from survproto.config import build, compose
from survproto.data.cohort import Cohort, Outcome, View
from survproto.data.folds import make_folds
from survproto.evaluation.inference.likelihood import PartialLikelihood
from survproto.nn.cox import CLINICAL_PENALTY, RiskSets
from survproto.storage import atomic

MODELS = {
    "first": ("first",),
    "second": ("second",),
    "joint": ("first", "clinical"),
    "clinical": ("clinical",),
}
N_FRESH, N_FRESH_PAIRS, N_FOLDS = 20_000, 100_000, 5


@dataclass(frozen=True)
class Design:
    """What to simulate.

    Attributes:
        model: An experiment's name; ``batched`` for ridge with all fits solved at once; or
            ``default:NAME`` for the experiment's own ``cross_validate``, on noise only.
        n_patients: The size of each cohort. About 60% of patients have the event.
        effect: The log hazard ratio per standard deviation of the first view's true score.
        n_features: The width of each view.
        repeats: How often the folds are drawn. The first repeat is also judged alone.
        clinical: Whether to fit the two models with covariates too.
    """

    model: str
    n_patients: int
    effect: float
    n_features: int = 50
    repeats: int = 3
    clinical: bool = True


def draw_cohort(design: Design, n: int, rng: np.random.Generator) -> Cohort:
    """Draw patients. With an effect, a fifth of the first view's features track one true score."""
    first, second = rng.standard_normal((2, n, design.n_features), np.float32)
    score, clinical = rng.normal(size=n), rng.normal(size=(n, 2))
    if design.effect:
        tracking = slice(design.n_features // 5)
        first[:, tracking] = 0.8 * first[:, tracking] + 0.6 * score[:, None]
    death = rng.exponential(1000 / np.exp(design.effect * score + clinical @ [0.5, 0.3]))
    lost = rng.uniform(0, 2400, n)
    ids = pd.Index([f"P{i:05}" for i in range(n)], name="patient")
    features = pd.Index([f"feature_{i}" for i in range(design.n_features)])
    views = {"first": first, "second": second}
    return Cohort(
        "trial",
        ids,
        {name: View(features, values, np.arange(n)) for name, values in views.items()},
        pd.DataFrame(clinical, ids, ["age", "stage"]),
        pd.DataFrame(index=ids),
        Outcome(np.ceil(np.minimum(death, lost)), death < lost),
    )


def stored_trial(design: Design, seed: int, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """``run_trial``, kept in a folder so that a method can be judged again without refitting."""
    stem = "-".join(map(str, (*astuple(design), seed))).replace(":", "-")
    paths = [folder / f"{stem}.{part}.parquet" for part in ("predictions", "truth")]
    if not paths[1].exists():
        for table, path in zip(run_trial(design, seed), paths, strict=True):
            with atomic(path) as scratch:
                table.to_parquet(scratch)
    return pd.read_parquet(paths[0]), pd.read_parquet(paths[1])


def run_trial(design: Design, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Cross-validate the four models on one cohort.

    Returns:
        The held-out predictions, with one column of risks for each of ``MODELS``; and for each
        fold, those models' C-index on fresh patients and the first model's true hazard ratio.
    """
    rng = np.random.default_rng([seed, design.n_patients, design.n_features])
    cohort = draw_cohort(design, design.n_patients, rng)
    folds = make_folds(cohort, N_FOLDS, design.repeats, seed)
    truth = pd.DataFrame({"repeat": [fold.repeat for fold in folds], "hazard_ratio": 1.0})
    if design.model.startswith("default:"):
        return _default_run(design, cohort, seed), truth.assign(first=0.5, second=0.5)

    fresh, earlier, later = _fresh(design.effect, design.n_features)
    tests = np.array([fold.test for fold in folds])
    fit = _fit_batched if design.model == "batched" else _fit_one_by_one
    fold_of, row = np.nonzero(tests)
    outcome = cohort.observed[row]
    table = pd.DataFrame({"patient": cohort.patients[row], **vars(outcome)})
    table["repeat"], table["fold"] = np.divmod(fold_of, N_FOLDS)
    for name, inputs in list(MODELS.items())[: None if design.clinical else 2]:
        own, new = fit(design, _only(cohort, inputs), ~tests, _only(fresh, inputs), seed)
        table[name] = own[tests]
        if design.effect or "clinical" in inputs:
            truth[name] = [(risk[earlier] > risk[later]).mean() for risk in new]
        else:
            truth[name] = 0.5
        if name == "first":
            training = np.where(tests, np.nan, own)
            threshold = np.nanmedian(training, axis=1, keepdims=True)
            table["risk_group"] = np.where((own > threshold)[tests], "high", "low")
            table["omics_score"] = (own / np.nanstd(training, axis=1, keepdims=True))[tests]
            if design.effect:
                truth["hazard_ratio"] = _true_ratio((new > threshold)[:N_FOLDS], fresh)
    return table, truth


@cache
def _fresh(effect: float, n_features: int) -> tuple[Cohort, np.ndarray, np.ndarray]:
    """A large cohort, and a sample of its comparable pairs that gives its C-index quickly."""
    rng = np.random.default_rng(0)
    cohort = draw_cohort(Design("", 0, effect, n_features), N_FRESH, rng)
    time, event = cohort.observed.time, cohort.observed.event
    earlier, later = rng.integers(N_FRESH, size=(2, 5 * N_FRESH_PAIRS))
    comparable = np.flatnonzero(event[earlier] & (time[earlier] < time[later]))[:N_FRESH_PAIRS]
    earlier, later, age = earlier[comparable], later[comparable], cohort.covariates["age"].values
    assert abs((age[earlier] > age[later]).mean() - harrell_c(age, time, event)) < 0.004
    return cohort, earlier, later


def _true_ratio(high: np.ndarray, fresh: Cohort) -> float:
    """The hazard ratio of the risk groups, when each fold's model scores a share of patients."""
    group = high[np.arange(N_FRESH) % len(high), np.arange(N_FRESH)]
    likelihood = PartialLikelihood(pd.DataFrame(vars(fresh.observed)))
    return float(np.exp(likelihood.maximise(np.c_[group].astype(float))[0][0]))


def _only(cohort: Cohort, inputs: tuple[str, ...]) -> Cohort:
    """Keep these inputs. A view is cut in two, since the papers' networks need two views."""
    views = {
        f"{name}_{half}": View(view.features[half::2], view.values[:, half::2], view.rows)
        for name, view in cohort.views.items()
        for half in (0, 1)
        if name in inputs
    }
    covariates = cohort.covariates if "clinical" in inputs else cohort.covariates[[]]
    return replace(cohort, views=views, covariates=covariates)


def _fit_batched(design, cohort, training, fresh, seed):
    """Minimise ``+experiment=ridge``'s loss for all folds at once, without preprocessing."""
    x, new = (
        torch.tensor(np.hstack([*(v.values for v in c.views.values()), c.covariates], dtype="f"))
        for c in (cohort, fresh)
    )
    penalty = torch.full(x.shape[1:], float(design.n_features))
    penalty[x.shape[1] - cohort.covariates.shape[1] :] = CLINICAL_PENALTY
    time, event = map(torch.tensor, (cohort.observed.time, cohort.observed.event))
    risk_sets = RiskSets(time, event, counted=torch.tensor(training))
    weights = torch.zeros(len(training), x.shape[1], requires_grad=True)
    solver = torch.optim.LBFGS([weights], max_iter=15, line_search_fn="strong_wolfe")

    def objective():
        solver.zero_grad()
        loss = risk_sets.loss(weights @ x.T).sum() + (penalty * weights.square()).sum() / 2
        loss.backward()
        return loss.detach()

    solver.step(objective)
    return (weights.detach() @ x.T).double().numpy(), (weights.detach() @ new.T).numpy()


def _fit_one_by_one(design, cohort, training, fresh, seed):
    """Fit the product's estimator, without the extra fits that calibrate its survival curves."""
    estimator = _estimator(design.model if cohort.views else "clinical")
    estimator.prepare(cohort)
    models = [
        replace(estimator, seed=100 * seed + index, calibration_folds=0).fit(cohort[rows])
        for index, rows in enumerate(training)
    ]
    needed = design.effect or cohort.covariates.shape[1]
    own = np.array([model.predict(cohort) for model in models])
    return own, np.array([model.predict(fresh) for model in models if needed])


@cache
def _estimator(experiment: str):
    return build(compose([f"+experiment={experiment}"])["model"])


def _default_run(design: Design, cohort: Cohort, seed: int) -> pd.DataFrame:
    settings = ["workers=1", f"seed={seed}", f"cv.seed={seed}", f"cv.repeats={design.repeats}"]
    model = SurvivalModel(design.model.removeprefix("default:"), settings)
    first, second = (
        model.cross_validate(_only(cohort, (view,))).predictions for view in ("first", "second")
    )
    return first.assign(first=first["risk"], second=second["risk"]).astype({"event": bool})
