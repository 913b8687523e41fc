import numpy as np
import pytest
import torch
from helpers import cohort, with_outcome
from sksurv.metrics import concordance_index_censored

from survproto.concordance import harrell_c, paper_auc
from survproto.data.cohort import Outcome
from survproto.errors import UndefinedMetricError
from survproto.evaluation.metrics import N_TIMES, score
from survproto.models.metrics import HarrellC, PaperAUC


def draw(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(10, 70)
    return rng.integers(0, 9, n) / 3, rng.integers(0, 13, n) * 365.0, rng.random(n) < 0.6, rng


@pytest.mark.parametrize("seed", range(20))
def test_harrell_c_is_scikit_survivals(seed):
    risk, time, event, _ = draw(seed)
    assert harrell_c(risk, time, event) == pytest.approx(
        concordance_index_censored(event, time, risk)[0]
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_papers_auc_pools_the_pairs_of_three_horizons(seed):
    risk, time, event, _ = draw(seed)
    credit = [
        (np.sign(early - late) + 1) / 2
        for horizon in (365, 1825, 3650)
        for early in risk[event & (time < horizon)]
        for late in risk[time > horizon]
    ]
    assert paper_auc(risk, time, event) == pytest.approx(np.mean(credit))


@pytest.mark.parametrize("metric", [harrell_c, paper_auc])
@pytest.mark.parametrize("seed", range(5))
def test_weights_repeat_patients(metric, seed):
    *columns, rng = draw(seed)
    counts = rng.integers(1, 4, len(columns[0]))
    weighted = metric(*columns, np.stack([counts, 0 * counts]))
    assert weighted[0] == pytest.approx(metric(*(x.repeat(counts) for x in columns)))
    assert np.isnan(weighted[1])


@pytest.mark.parametrize(("metric", "expected"), [(HarrellC, 4 / 6), (PaperAUC, 4 / 7)])
def test_torchmetrics_rank_pairs_across_batches(metric, expected):
    """The second patient is ranked too low: wrongly in 2 of 6 pairs, and in 3 of the AUC's 7."""
    risk, time = torch.tensor([9, 1, 5, 2]), torch.tensor([100, 200, 1000, 2000])
    running = metric()
    for part in (slice(2), slice(2, 4)):
        running.update(risk[part], time[part], torch.ones(2))
    assert running.compute().item() == pytest.approx(expected)


def test_no_comparable_pair_is_undefined_with_a_reason():
    test = with_outcome(cohort(4), [5, 6, 7, 8], [0, 0, 0, 1])
    with pytest.raises(UndefinedMetricError):
        harrell_c(np.arange(4), test.outcome.time, test.outcome.event)
    scores = score(np.arange(4.0), test, cohort().outcome)
    assert set(scores.values.values()) == {None}
    assert "no comparable pair" in scores.undefined["c_index"]


def test_weighted_metrics_match_their_formulas_under_a_capped_horizon():
    """Test follow-up runs past all training times, where censoring survival has reached zero."""
    rng = np.random.default_rng(0)
    known = Outcome(np.sort(rng.uniform(1, 900, 60)), np.append(rng.random(59) < 0.5, False))
    test = with_outcome(cohort(40), rng.uniform(1, 2000, 40), rng.random(40) < 0.7)
    time, event, risk = test.outcome.time, test.outcome.event, rng.normal(size=40)

    def curves(times):
        return np.exp(-np.outer(np.exp(risk), times / 900))

    def uncensored(t):
        steps = 1 - ~known.event / np.arange(60, 0, -1)
        return np.array([steps[known.time <= x].prod() for x in np.ravel(t)])

    scores = score(risk, test, known, curves)
    assert scores.horizon == np.quantile(known.time, 0.9)
    cases = np.flatnonzero(event & (time < scores.horizon))
    weight = 1 / uncensored(time[cases])
    pairs = (time[cases, None] < time) * weight[:, None] ** 2
    assert scores.values["uno_c"] == pytest.approx(
        (pairs * (risk[cases, None] > risk)).sum() / pairs.sum()
    )

    grid = np.linspace(time[cases].min(), scores.horizon, N_TIMES, endpoint=False)
    dead, alive, survival = (
        (time[cases, None] <= grid) * weight[:, None],
        time[:, None] > grid,
        curves(grid),
    )
    brier = (
        (dead * survival[cases] ** 2).sum(0)
        + (alive * (1 - survival) ** 2).sum(0) / uncensored(grid)
    ) / 40
    assert scores.values["brier"] == pytest.approx(np.trapezoid(brier, grid) / np.ptp(grid))

    auc = (
        np.einsum("it,ij,jt->t", dead, 1.0 * (risk[cases, None] > risk), alive)
        / dead.sum(0)
        / alive.sum(0)
    )
    steps = 1 - event / (time[:, None] <= time).sum(1)
    drops = -np.diff([1, *(steps[time <= t].prod() for t in grid)])
    assert scores.values["td_auc"] == pytest.approx(np.average(auc, weights=drops))
