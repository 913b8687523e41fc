"""Which serves new patients better: one model of all patients, or the mean of the folds' models?

    python experiments/final_model.py pclsurv aml kirp liver

Each test fold stands for the new patients, and its training patients for the whole cohort.
"""

import sys
from dataclasses import replace

import numpy as np
import torch

from survproto.concordance import harrell_c
from survproto.config import build, compose
from survproto.data.folds import make_folds


def main(experiment: str, *datasets: str) -> None:
    torch.set_num_threads(1)
    print("dataset,all_patients,mean_of_folds")
    for name in datasets:
        config = compose(
            [f"+experiment={experiment}", f"dataset={name}", "model.calibration_folds=0"]
        )
        cohort, estimator, scores = build(config["dataset"]), build(config["model"]), []
        for outer in make_folds(cohort):
            known, new = cohort[~outer.test], cohort[outer.test]
            parts = [known, *(known[~inner.test] for inner in make_folds(known, fixed=False))]
            models = [replace(estimator, seed=seed).fit(part) for seed, part in enumerate(parts)]
            whole, *folds = ((m.predict(new) - m.centre) / m.spread for m in models)
            time, event = new.observed.time, new.observed.event
            scores.append(
                [harrell_c(risk, time, event) for risk in (whole, np.mean(folds, axis=0))]
            )
        print(name, *(f"{score:.3f}" for score in np.mean(scores, axis=0)), sep=",", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
