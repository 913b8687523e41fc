import math

import numpy as np
import pytest
import torch
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

from survproto.nn.cox import RiskSets, fit_ridge_cox

T = torch.tensor


def draw(seed, n=30):
    rng = np.random.default_rng(seed)
    return rng.normal(size=n), rng.integers(0, 8, n).astype(float), rng.random(n) < 0.6, rng


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("seed", range(8))
def test_matches_statsmodels_with_ties_strata_and_masks(seed, ties):
    risk, time, event, rng = draw(seed)
    stratum, counted = rng.integers(0, 3, 30), rng.random((2, 30)) < 0.8
    ours = RiskSets(T(time), T(event), T(stratum), T(counted), ties).loss(T(risk).expand(2, -1))
    for loss, keep in zip(ours, counted, strict=True):
        model = PHReg(
            time[keep] + 1, risk[keep, None], event[keep], strata=stratum[keep], ties=ties
        )
        assert loss.item() == pytest.approx(-model.loglike(np.ones(1)), abs=1e-7)


@pytest.mark.parametrize(("ties", "expected"), [("efron", 6), ("breslow", 9)])
def test_tied_times(ties, expected):
    loss = RiskSets(T([1, 1, 2]), T([1, 1, 1]), ties=ties).loss(torch.zeros(3))
    assert loss.item() == pytest.approx(math.log(expected))


@pytest.mark.parametrize("seed", range(8))
def test_row_order_and_a_large_shift_change_nothing(seed):
    risk, time, event, rng = draw(seed)
    order = rng.permutation(30)
    moved = RiskSets(T(time[order]), T(event[order])).loss(T(risk[order]) + 1000)
    assert moved.item() == pytest.approx(RiskSets(T(time), T(event)).loss(T(risk)).item())


def test_gradient():
    risk, time, event, rng = draw(0, n=12)
    sets = RiskSets(T(time), T(event), T(rng.integers(0, 2, 12)), T(rng.random(12) < 0.8))
    assert torch.autograd.gradcheck(sets.loss, T(risk, requires_grad=True), eps=1e-4, atol=1e-4)


def test_no_event_is_a_differentiable_zero():
    risk = torch.randn(4, requires_grad=True)
    loss = RiskSets(torch.arange(4), torch.zeros(4)).loss(risk)
    loss.backward()
    assert loss == 0
    assert risk.grad.tolist() == [0] * 4


@pytest.mark.parametrize(
    "event", [[True, False, True], [1, 0, 1], [1.0, 0.0, 1.0], [[1], [0], [1]]]
)
def test_event_types(event):
    assert RiskSets(T([1, 2, 3]), T(event)).loss(torch.zeros(3)).item() == pytest.approx(
        math.log(3)
    )


@pytest.mark.parametrize(("event", "risk"), [((1, 3), (3,)), ((1,), (3,)), ((3,), (3, 1))])
def test_a_wrong_shape_never_broadcasts(event, risk):
    with pytest.raises(ValueError, match=r"differ|do not end"):
        RiskSets(T([1, 2, 3]), torch.ones(event)).loss(torch.zeros(risk))


def test_order_beyond_float32_survives_mixed_precision():
    time = T([1000 + 1e-9, 1000], dtype=torch.float64)
    with torch.autocast("cpu"):
        loss = RiskSets(time, T([1, 1]), ties="breslow").loss(torch.zeros(2, dtype=torch.bfloat16))
    assert loss.item() == pytest.approx(math.log(2))  # a tie would give ln 4


def test_ridge_fit_matches_scikit_survival():
    _, time, event, rng = draw(0, n=60)
    x = rng.normal(size=(60, 5))
    reference = CoxPHSurvivalAnalysis(alpha=3, ties="efron").fit(x, Surv.from_arrays(event, time))
    ours = fit_ridge_cox(T(x), RiskSets(T(time), T(event)), 3)
    np.testing.assert_allclose(ours, reference.coef_, atol=1e-5)
