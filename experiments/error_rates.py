"""How often cross-validated intervals and p-values are wrong, and how often they find an effect.

    python experiments/error_rates.py CACHE [--models batched pclsurv] [--share 0.1]

It prints one row for each design, number of repeats and statistic. ``wrong`` is the percentage of
95% intervals that miss the truth. Where the truth is "no effect", that is also the percentage of
p-values below 0.05. ``found`` is the percentage of intervals that lie wholly on the good side of
"no effect". The columns ``fixed_`` give the same for the methods that hold the models fixed: the
bootstrap of patients, and the plain log-rank test and Cox model. Fits are kept in CACHE.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from trials import Design, stored_trial

from survproto.concordance import harrell_c
from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference import hazards
from survproto.evaluation.inference.ranking import c_index

N_TRIALS = {
    **{Design("batched", n, effect): 500 for n in (150, 600, 60) for effect in (0, 0.6)},
    Design("batched", 150, 0): 1500,
    Design("default:ridge", 150, 0, repeats=1, clinical=False): 200,
    Design("survproto", 100, 0, repeats=1, clinical=False): 150,
    Design("survproto", 150, 0.6, repeats=1): 50,
    Design("pclsurv", 100, 0, repeats=1, clinical=False): 100,
}
N_DRAWS = 200
DIFFERENCES = {"paired difference": ("first", "second"), "added value": ("joint", "clinical")}


def judge(table: pd.DataFrame, truth: pd.DataFrame, seed: int) -> Iterator[tuple]:
    """Yield repeats, statistic, null value, true value, our interval and the fixed-model one."""
    models = [name for name in ("first", "second", "joint", "clinical") if name in table]
    draws = bootstrap(table, models, seed)
    for repeats in sorted({1, truth["repeat"].max() + 1}):
        rows, true = table[table["repeat"] < repeats], truth[truth["repeat"] < repeats].mean()
        ours = {name: c_index(rows, name) for name in models}
        fixed = {name: np.nanmean(draws[name][truth["repeat"] < repeats], 0) for name in models}
        limits = ours["first"].interval()[1:], percentiles(fixed["first"])
        yield repeats, "C-index", 0.5, true["first"], *limits
        for statistic, (a, b) in DIFFERENCES.items():
            if a in models:
                limits = (ours[a] - ours[b]).interval()[1:], percentiles(fixed[a] - fixed[b])
                yield repeats, statistic, 0, true[a] - true[b], *limits

    # These use the first repeat only.
    patients = table[table["repeat"] == 0].assign(risk=table["first"])
    ratio = truth["hazard_ratio"][0]
    try:
        high = (patients[["risk_group"]] == "high").astype(float)
        wald = hazards.cox(patients, high).iloc[0][["low", "high"]]
        groups = hazards.compare_risk_groups(patients)
        yield 1, "hazard ratio", 1, ratio, (groups.low, groups.high), wald
        # A test stands as an interval: the estimate alone if it rejects, and otherwise everything.
        tests = groups.p, hazards.log_rank(patients, patients["risk_group"])
        sides = [(groups.hazard_ratio,) * 2 if p < 0.05 else (0, np.inf) for p in tests]
        yield 1, "log-rank test", 1, 1 if ratio == 1 else np.nan, *sides
        if "clinical" in models:
            patients["clinical_risk"] = patients["clinical"]
            effect = hazards.omics_effect(patients, hazards.clinical_model(patients))
            limits = effect.iloc[0][["low", "high"]], (np.nan, np.nan)
            yield 1, "omics score", 1, 1 if ratio == 1 else np.nan, *limits
    except UndefinedMetricError:
        return


def bootstrap(table: pd.DataFrame, models: list[str], seed: int) -> dict[str, np.ndarray]:
    """Each model's ``(n_folds, N_DRAWS)`` C-indices on the same resamples of the patients."""
    position, patients = pd.factorize(table["patient"])
    n = len(patients)
    weights = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), N_DRAWS)
    time, event = table["time"].to_numpy(), table["event"].to_numpy()
    folds = table.groupby(["repeat", "fold"]).indices.values()
    return {
        name: np.array(
            [
                harrell_c(table[name].values[i], time[i], event[i], weights[:, position[i]])
                for i in folds
            ]
        )
        for name in models
    }


def percentiles(draws: np.ndarray) -> np.ndarray:
    return np.nanquantile(draws, [0.025, 0.975], method="weibull")


def error_rates(trials: Iterable[tuple[pd.DataFrame, pd.DataFrame]]) -> pd.DataFrame:
    """Judge the trials of one design."""
    rows = []
    for seed, trial in enumerate(trials):
        for repeats, statistic, null, true, *methods in judge(*trial, seed):
            row = {"repeats": repeats, "statistic": statistic}
            for prefix, (low, high) in zip(("", "fixed_"), methods, strict=True):
                row[f"{prefix}wrong"] = np.nan if np.isnan(true + low) else not low <= true <= high
                row[f"{prefix}found"] = np.nan if np.isnan(low) else low > null
            rows.append(row)
    groups = (
        pd.DataFrame(rows).set_index(["statistic", "repeats"]).astype(float).groupby(level=[0, 1])
    )
    return (100 * groups.mean()).round(1).assign(trials=groups["found"].count())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--models", nargs="+", help="only the designs with these models")
    parser.add_argument("--share", type=float, default=1, help="run this share of the trials")
    args = parser.parse_args()
    torch.set_num_threads(1)
    designs = [design for design in N_TRIALS if not args.models or design.model in args.models]
    for design in designs:
        seeds = range(round(args.share * N_TRIALS[design]))
        rates = error_rates(stored_trial(design, seed, args.cache) for seed in seeds)
        labels = {"model": design.model, "patients": design.n_patients, "effect": design.effect}
        table = pd.DataFrame(labels, rates.index).join(rates)
        print(table.to_csv(header=design == designs[0]), end="", flush=True)


if __name__ == "__main__":
    main()
