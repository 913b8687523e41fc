"""What the prior gains, with 60 training patients and with all, on each cohort that has folds.

    python experiments/prior.py OUT.csv COHORT [COHORT ...] --model 'ridge prior=tcga' --model ridge

Each row of OUT.csv is one model's mean C-index on one cohort. Rows that it has are not made again.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from survproto.concordance import harrell_c
from survproto.config import build, compose
from survproto.data.cohort import Cohort
from survproto.data.folds import make_folds
from survproto.data.sources import load

COLUMNS = ["model", "patients", "covariates", "cohort", "c_index"]


def mean_c_index(cohort: Cohort, model: str, n_patients: int, repeats: int) -> float:
    """Over the fixed folds. A sample of training patients is the same for every model."""
    experiment, *overrides = model.split()
    overrides = [o.replace("OWN", cohort.name.split("_")[0]) for o in overrides]
    estimator = build(compose([f"+experiment={experiment}", *overrides])["model"]).inner_copy("")
    estimator.opened_prior = estimator.prior_for(cohort)
    estimator.prepare(cohort)
    if not compose([f"+experiment={experiment}", *overrides])["dataset"]["complete"]:
        usable = np.ones(len(cohort), dtype=bool)
    else:
        usable = np.all([view.present for view in cohort.views.values()], axis=0)
    scores = []
    for fold in make_folds(cohort, repeats=repeats):
        train = np.flatnonzero(fold.train & usable)
        if n_patients:
            train = train[cohort.folds.to_numpy()[train, fold.repeat] >= 0]
            train = np.sort(
                np.random.default_rng([fold.repeat, fold.fold]).permutation(train)[:n_patients]
            )
        test = cohort[fold.test]
        risk = replace(estimator).fit(cohort[train]).predict(test)
        scores.append(harrell_c(risk, test.observed.time, test.observed.event))
    return float(np.mean(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("cohorts", type=Path, nargs="+")
    parser.add_argument(
        "--model", action="append", required=True, help="OWN is the cohort's cancer"
    )
    parser.add_argument("--patients", type=int, nargs="+", default=[60, 0], help="0 is all")
    parser.add_argument("--covariates", nargs="+", default=["none", "standard"])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)
    rows = pd.read_csv(args.out).to_numpy().tolist() if args.out.exists() else []
    for path in args.cohorts:
        cohort = load(
            path=path,
            views=["mrna", "mirna"],
            optional_views=True,
            covariates="standard",
            complete=False,
        )
        for key in product(args.model, args.patients, args.covariates, [cohort.name]):
            if list(key) not in (row[:4] for row in rows):
                model, n_patients, covariates, _ = key
                given = (
                    cohort
                    if covariates == "standard"
                    else replace(cohort, covariates=cohort.covariates[[]])
                )
                rows.append([*key, mean_c_index(given, model, n_patients, args.repeats)])
                pd.DataFrame(rows, columns=COLUMNS).to_csv(args.out, index=False)
    table = pd.DataFrame(rows, columns=COLUMNS)
    print(table.pivot_table("c_index", "model", ["patients", "covariates"]).round(4))


if __name__ == "__main__":
    main()
