from pathlib import Path

import numpy as np
from helpers import cohort, write_folder

from survproto.storage import read_csv, read_json


def test_the_curve_rises_to_the_runs_own_score_and_the_prior_lifts_its_start(cli):
    write_folder(cohort(600, seed=7), Path("others/lung"))
    assert "Wrote" in cli("pretrain", "cohorts=others", "hydra.run.dir=prior").out
    write_folder(cohort(240), Path("mine"))
    run = ["+experiment=ridge", "dataset=folder", "dataset.path=mine", "prior=prior"]
    assert not cli("learning_curve", *run, "hydra.run.dir=curve").error
    table = read_csv(Path("curve/tables/learning_curve.csv"))
    curve = table.pivot_table("estimate", "patients", "model")
    assert curve.index.tolist() == [30, 60, 120]
    assert curve["Without a prior"][120] > curve["Without a prior"][30] + 0.01
    assert curve["With the prior"][30] > curve["Without a prior"][30] + 0.01

    assert "Prior: prior, with 1 cancer" in cli(*run, "hydra.run.dir=run").out
    whole = read_json(Path("run/metrics.json"))["metrics"]["c_index"]["mean"]
    np.testing.assert_allclose(curve["With the prior"][120], whole)
