"""How often the report's other intervals miss the truth, on cross-validated predictions.

    python experiments/interval_coverage.py [--trials 400]

The cohorts are those of error_rates.py, with 150 patients. A ridge Cox model of the first view is
calibrated on two inner folds, as the product's models are. The truth is what the five folds' models
give on fresh patients. Each cell is the percentage of 95% intervals that miss it.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from trials import N_FOLDS, Design, draw_cohort

from survproto.data.cohort import Cohort
from survproto.evaluation.inference import calibration, curves, ranking
from survproto.evaluation.inference.likelihood import PartialLikelihood
from survproto.models.calibration import SLOPE_PENALTY

DAY, UNO_DAY, N_FRESH = 730.5, 1500, 10_000


def ridge(x: np.ndarray, outcomes: pd.DataFrame, penalty: float, strata=None) -> np.ndarray:
    likelihood, weights = PartialLikelihood(outcomes, strata), np.zeros(x.shape[1])
    for _ in range(3):
        scores, information, _ = likelihood.derivatives(x, weights)
        hessian = information + penalty * np.eye(len(weights))
        weights += np.linalg.solve(hessian, scores.sum(axis=0) - penalty * weights)
    return weights


def fit(x: np.ndarray, outcomes: pd.DataFrame):
    """Return a function that gives the predictions of a model of these patients."""

    def scorer(rows):
        weights = ridge(x[rows], outcomes[rows], x.shape[1])
        fitted = x[rows] @ weights
        return lambda new: (new @ weights - fitted.mean()) / fitted.std()

    half, held_out = np.arange(len(x)) % 2, np.zeros(len(x))
    for part in (0, 1):
        held_out[half == part] = scorer(half != part)(x[half == part])
    slope = max(ridge(np.c_[held_out], outcomes, SLOPE_PENALTY, half).item(), 0)
    baseline = PartialLikelihood(outcomes).baseline_hazard(slope * held_out, np.array([DAY]))
    score = scorer(np.ones(len(x), bool))
    return lambda new: np.c_[score(new), np.exp(-baseline * np.exp(slope * score(new)))]


def trial(cohort: Cohort, fresh: Cohort) -> list[pd.DataFrame]:
    """The predictions for the held-out patients, and for a share of fresh ones by each model."""
    inputs = [each.views["first"].values.astype(float) for each in (cohort, fresh)]
    tables = [pd.DataFrame({"patient": c.patients, **vars(c.observed)}) for c in (cohort, fresh)]
    for table in tables:
        table["repeat"], table["risk"], table["predicted"] = 0, 0.0, 0.0
        table["fold"] = table["event"].rank(method="first").astype(int) % N_FOLDS
    for fold in range(N_FOLDS):
        training = (tables[0]["fold"] != fold).to_numpy()
        model = fit(inputs[0][training], tables[0][training])
        for table, x in zip(tables, inputs, strict=True):
            own = (table["fold"] == fold).to_numpy()
            table.loc[own, ["risk", "predicted"]] = model(x[own])
    return tables


def intervals(table: pd.DataFrame) -> Iterator[tuple[str, tuple]]:
    yield "Uno's C", ranking.uno_c(table, day=UNO_DAY).interval()
    yield "AUC", ranking.time_dependent_auc(table, day=DAY).interval()
    yield "Slope", calibration.calibration_slope(table, table["predicted"], DAY)
    yield "O/E", calibration.observed_over_expected(table, table["predicted"], DAY)
    high = table["risk"] > 0
    inflation = curves.group_inflation(table, high)[True]
    for name, factor in (("", inflation), (", uncorrected", 1)):
        yield f"Median{name}", np.nan_to_num(curves.median_survival(table[high], factor), nan=1e9)
        yield f"Band{name}", curves.kaplan_meier(table[high], np.array([DAY]), factor).iloc[0, 1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    n_trials = parser.parse_args().trials
    for effect in (0, 0.6):
        design, rng, rows = Design("", 150, effect), np.random.default_rng(0), []
        for number in range(n_trials):
            if number % 20 == 0:
                fresh = draw_cohort(design, N_FRESH, rng)
            found, true = (dict(intervals(t)) for t in trial(draw_cohort(design, 150, rng), fresh))
            truth = {name: next(iter(interval)) for name, interval in true.items()}
            rows.append(
                {
                    name: not low <= truth[name] <= high
                    for name, (_, low, high) in found.items()
                    if not np.isnan(low + truth[name])
                }
            )
        missed = pd.DataFrame(rows, dtype=float)
        print(
            f"effect {effect}", missed.agg(["mean", "count"]).T.mul([100, 1]).round(1), flush=True
        )


if __name__ == "__main__":
    main()
