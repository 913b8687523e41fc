from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import IntegratedGradients
from helpers import cohort, config, frames
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

from survproto import SurvivalModel, workflows
from survproto.errors import UserError
from survproto.findings.associations import Features
from survproto.findings.coefficients import risk_at
from survproto.findings.explanations import contributions
from survproto.findings.pathways import enrichment, read_gene_sets
from survproto.nn import Batch
from survproto.storage import read_csv

QUICK = ["cv.folds=2", "wandb.mode=disabled", "model.calibration_folds=0"]
GENES = [f"noise{i}" for i in range(100)]
BLOCKS = {f"block {i}": set(GENES[10 * i : 10 * i + 10]) for i in range(10)}


def on_correlated_noise(seed):
    """Each block of genes shares a factor. The attributions are those of a univariate model."""
    rng, n = np.random.default_rng(seed), 80
    x = rng.normal(size=(n, 10)).repeat(10, axis=1) + rng.normal(size=(n, 100))
    outcome = torch.tensor(rng.exponential(size=n)), torch.tensor(rng.random(n) < 0.7)
    present, none = torch.ones(1, n).bool(), torch.zeros(n, 0)
    patients = Batch((torch.tensor(x),), present, none, True, *outcome, torch.zeros(n).long())
    features = Features(patients, pd.DataFrame({"view": "mrna", "feature": GENES}))
    permutations = features.permutations(seed)
    attributions = features.names.assign(fold=0, importance=permutations.observed.abs())
    markers = features.markers(rng.integers(1, 3, n)).query("subtype == 1")
    return patients, permutations, enrichment(BLOCKS, permutations, attributions, markers)


def test_correlated_noise_keeps_the_error_rates_that_a_rank_test_alone_loses():
    table = pd.concat(on_correlated_noise(seed)[2].assign(seed=seed) for seed in range(50))
    assert (table.rank_p < 0.05).mean() > 0.12
    assert 0.025 < (table.p < 0.05).mean() < 0.07
    assert (table.groupby(["seed", "target"]).adjusted_p.min() < 0.05).mean() <= 0.1


def test_the_statistics_match_scipy_and_statsmodels():
    patients, permutations, table = on_correlated_noise(0)
    strength, own = permutations.observed.abs(), permutations.feature.isin(BLOCKS["block 3"])
    expected = stats.mannwhitneyu(strength[own], strength[~own], alternative="greater").pvalue
    row = table.query("target == 'risk' and gene_set == 'block 3'")
    assert row.rank_p.item() == pytest.approx(expected)
    x = stats.zscore(patients.views[0].numpy())
    score = PHReg(patients.time.numpy(), x, patients.event.numpy()).score(np.zeros(100))
    assert np.corrcoef(score, permutations.observed)[0, 1] == pytest.approx(1, abs=1e-6)


def test_a_planted_set_ranks_first_in_training_and_afterwards(tmp_path):
    rng, others = np.random.default_rng(0), [f"MRNA_{i}" for i in range(20, 200)]
    sets = {f"random {i}": rng.choice(others, 20, replace=False) for i in range(40)}
    sets["<planted>"] = [f"mrna_planted_{i}" for i in range(20)]
    gmt, run = tmp_path / "sets.gmt", tmp_path / "run"
    gmt.write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items()))
    patients = cohort(200, n_features={"mrna": 200, "mirna": 30})
    workflows.train(config("ridge", *QUICK, f"gene_sets={gmt}"), run, patients)
    table = read_csv(run / "pathways.csv")
    assert table.query("adjusted_p < 0.05").gene_set.tolist() == ["<planted>"]
    assert table.gene_set[0] == "<planted>"
    assert "&lt;planted&gt;" in (run / "report.html").read_text("utf-8")

    (run / "pathways.csv").unlink()
    workflows.train(
        config("ridge", *QUICK, f"gene_sets={gmt.rename(run.parent / 'b')}"), run, patients
    )
    pd.testing.assert_frame_equal(read_csv(run / "pathways.csv"), table)


def test_gene_sets_match_by_any_name_and_bad_files_are_refused_before_training(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_bytes(b"\xef\xbb\xbfa\turl\tTP53\tESR1,1.0\t\t\r\nb\t\tENSG00000141510.16\t2099\r\n")
    sets = read_gene_sets(path)
    assert len(sets["a"]) == 2
    assert sets["a"] == sets["b"]
    with pytest.raises(UserError, match="No gene set has"):
        workflows.Experiment(config("ridge", f"gene_sets={path}"))
    path.write_text("TP53,ESR1\n")
    with pytest.raises(UserError, match="not a GMT file"):
        read_gene_sets(path)


@pytest.mark.parametrize(("name", "tolerance"), [("survproto", 1e-9), ("pclsurv", 0.05)])
def test_contributions_add_up_to_the_risk_and_are_a_patients_own(name, tolerance):
    model = SurvivalModel(name, QUICK).fit(cohort(covariates="standard"))
    new = cohort(12, seed=1, covariates="standard", missing=0.2)
    table, fitted = model.explain(frames(new)[0], n_features=3), model.estimator_
    patients = fitted.preprocessor.transform(new)
    change = model.predict(new) - risk_at(fitted, patients, 0 * patients.joined()).numpy()
    views = table.query("kind == 'view'").groupby("patient").contribution.sum()
    np.testing.assert_allclose(views[change.index], change, atol=tolerance * change.std())

    own = table[table.patient == new.patients[5]].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.explain(new[np.array([5])], 3), own, atol=1e-10)
    assert set(own.query("kind == 'covariate'").feature) == {"age", "sex", "stage"}
    assert np.sign(own.query("kind == 'feature'").contribution).tolist() == [1] * 3 + [-1] * 3

    captum = IntegratedGradients(partial(risk_at, fitted, patients))
    expected = captum.attribute(patients.joined(), n_steps=48, internal_batch_size=len(patients))
    np.testing.assert_allclose(contributions(fitted, patients, None), expected, atol=1e-5)


def test_a_forest_is_explained_by_making_one_input_average():
    model = SurvivalModel("rsf", [*QUICK, "model.n_trees=20"]).fit(cohort(150, covariates=["age"]))
    new = cohort(8, seed=1, covariates=["age"])
    expected = model.predict(new) - model.estimator_.predict(new, covariates=False)
    assert expected.any()
    found = model.explain(new).query("feature == 'age'").contribution
    np.testing.assert_allclose(found, expected, atol=1e-9)
