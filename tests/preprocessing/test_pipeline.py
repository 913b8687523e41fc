from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import cohort, estimator
from scipy.stats import norm, rankdata
from sklearn.preprocessing import scale

from survproto.data.cohort import View
from survproto.data.folds import make_folds
from survproto.errors import UserError
from survproto.preprocessing.covariates import CovariateEncoder
from survproto.preprocessing.omics import Scaler
from survproto.preprocessing.pipeline import Preprocessing

NORMAL = np.random.default_rng(0).normal(size=(100, 40))


def view(values, names=None):
    names = names or [f"f{i:02}" for i in range(values.shape[1])]
    return View(pd.Index(names), values.astype("float32"), np.arange(len(values)))


@pytest.mark.parametrize(
    ("values", "name", "transform"),
    [
        (np.exp(2 * NORMAL + 4).round(), "linear", np.log1p),
        (NORMAL + 8, "compact", np.asarray),
        (NORMAL, "compact", np.asarray),
        (scale(np.exp(1.5 * NORMAL)), "heavy-tailed", np.arcsinh),
    ],
)
def test_each_scale_gets_its_transform(values, name, transform):
    scaler = Scaler.fit(view(values), "auto", None)
    assert scaler.normaliser.scale == name
    np.testing.assert_allclose(
        scaler.transform(view(values)), scale(transform(values)).clip(-5, 5), atol=1e-5
    )


def test_ranks_give_normal_scores_with_ties_at_their_middle():
    values = np.hstack([NORMAL.clip(0), np.exp(NORMAL / 2)])
    ours = Scaler.fit(view(values), "rank", None).transform(view(values))
    reference = scale(norm.ppf((rankdata(values, axis=0) - 0.5) / 100))
    assert np.abs(ours - reference).mean() < 0.6 * np.abs(scale(values) - reference).mean()
    assert (ours * reference).mean() > 0.98


def test_the_filter_keeps_the_most_variable_and_never_a_constant_or_mostly_empty_feature():
    values = NORMAL[:, :5] * [1, 3, 0, 2, 4] + 0.1
    values[:60, 4] = np.nan
    assert Scaler.fit(view(values), "compact", 2).features == ["f01", "f03"]
    assert Scaler.fit(view(values), "compact", None).features == ["f00", "f01", "f03"]


def test_gaps_become_the_training_mean_and_outliers_are_held_to_five_standard_deviations():
    scaler = Scaler.fit(view(NORMAL[:, :2]), "auto", None)
    scores = scaler.transform(view(np.array([[np.nan, 1e6]])))
    np.testing.assert_allclose(scores, [[0, 5]], atol=1e-5)


def test_features_bind_by_name_in_either_spelling():
    scaler = Scaler.fit(view(NORMAL[:, :3], ["hsa-let-7a", "hsa-mir-1", "x"]), "auto", None)
    assert scaler.bind(view(NORMAL[:, :3], ["hsa.mir.1", "y", "hsa-let-7a"])).tolist() == [2, 0, -1]


def test_covariates_with_gaps_and_unseen_categories():
    train = pd.DataFrame({"age": [40.0, 60, np.nan] * 2, "sex": ["f"] * 3 + ["m"] * 3, "k": 1.0})
    encoder = CovariateEncoder.fit(train)
    new = pd.DataFrame({"sex": ["m", "x", None], "age": [70, np.nan, 50], "k": 9.0})
    assert encoder.columns == ["age", "k", "sex=f", "sex=m"]
    assert encoder.transform(new).tolist() == [[2, 0, -1, 1], [0, 0, 0, 0], [0, 0, 0, 0]]
    with pytest.raises(UserError, match="age as a number, not 'old'"):
        encoder.transform(new.assign(age="old"))


def test_an_auxiliary_cohort_teaches_in_its_own_units_and_risk_sets():
    small, other, test = cohort(16, signal=0.2), cohort(400, seed=2), cohort(500, seed=1)
    mrna = other.views["mrna"]
    other = replace(other, views={"mrna": replace(mrna, values=mrna.values * 3 + 10)})
    joined = replace(small, auxiliary=(other,))
    _, patients = Preprocessing().fit(joined)
    assert patients.stratum.tolist() == patients.auxiliary.tolist() == [0] * 16 + [1] * 400
    assert patients.present.sum(1).tolist() == [16, 416]
    alone, helped = (
        np.corrcoef(estimator("ridge").fit(c).predict(test), test.annotations.true_risk)[0, 1]
        for c in (small, joined)
    )
    assert helped > alone + 0.1


@pytest.mark.parametrize("seed", range(5))
def test_folds_part_the_patients_and_spread_the_events(seed):
    drawn = cohort(53, seed=seed)
    tests = np.array([fold.test for fold in make_folds(drawn, 5, 2, seed)]).reshape(2, 5, 53)
    assert (tests.sum(1) == 1).all()
    assert np.ptp(tests.sum(2)) <= 1
    assert np.ptp((tests & drawn.outcome.event).sum(2)) <= 1
    assert (tests[0] != tests[1]).any()
