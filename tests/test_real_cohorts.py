"""Training on the TCGA cohorts under SURVPROTO_DATA."""

import os
from pathlib import Path

import pytest
from helpers import config

from survproto.workflows import Experiment

DATA = Path(os.environ.get("SURVPROTO_DATA", "absent"))
pytestmark = pytest.mark.skipif(not (DATA / "ovarian").is_dir(), reason="needs SURVPROTO_DATA")


def evaluate(name, *overrides):
    return Experiment(config(name, "model.calibration_folds=0", *overrides)).evaluate()


@pytest.mark.parametrize(
    ("overrides", "n_patients"),
    [
        (["dataset=luad", "dataset.views=[mrna,mirna,cnv,mutation]"], 448),
        (["dataset=sarcoma", "dataset.views=[mirna,rppa]"], 221),
        (["dataset=ovarian", "dataset.views=[mrna,mirna,rppa]", "dataset.complete=false"], 555),
    ],
)
def test_other_views_and_incomplete_patients(overrides, n_patients):
    results = evaluate(
        "pclsurv", "trainer.max_epochs=1", "cv.fixed=false", "cv.folds=2", *overrides
    )
    assert results.predictions.risk.count() == n_patients


def test_integrated_is_scored_pooled_and_within_each_cancer():
    metrics = evaluate("ridge", "dataset=integrated", "cv.folds=2").metrics["mean"]
    within = metrics.filter(like="c_index/")
    assert len(within) == 6
    assert metrics["c_index"] > metrics["c_index_within"] == pytest.approx(within.mean())


def test_our_recipe_on_kidney():
    metrics = evaluate("survproto", "dataset=kidney").metrics["mean"]
    assert metrics["c_index"] > metrics["clinical_c_index"] + 0.02
