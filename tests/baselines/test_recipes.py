"""The shipped overlays: what they refuse, and what absent views may not touch."""

from dataclasses import replace

import pytest
import torch

from survproto.config import build, compose
from survproto.data.simulated import simulate
from survproto.errors import UserError
from survproto.nn import Layout, Network, Training


def estimator(experiment, *overrides):
    return build(compose([f"+experiment={experiment}", *overrides])["model"])


@pytest.mark.parametrize(
    "experiment", ["deepsurv", "deephit", "hfbsurv", "camr", "customics", "fgcnsurv"]
)
def test_values_at_absent_views_reach_no_loss_and_no_statistic(draw, experiment):
    model, patients = estimator(experiment), draw()
    objectives = model.objectives | {"reconstruction": None}  # its target is zero at absent views
    views = zip(patients.views, patients.present, strict=True)
    spoiled = replace(patients, views=tuple(x + 5 * ~has[:, None] for x, has in views))

    def observe(batch):
        torch.manual_seed(0)
        plugins = model.encoder, model.fusion, model.head, objectives
        network = Network(Layout((5, 3, 4), 2), *plugins).double().requires_grad_(False)
        for plugin in network.plugins:
            with torch.no_grad():
                plugin.before_training(Training(network, batch))
        losses = network.losses(batch)
        network.prepare_evaluation(Training(network, batch))
        return losses, network.risks(batch)

    torch.testing.assert_close(observe(spoiled), observe(patients))


@pytest.mark.parametrize(
    ("overrides", "n_views", "message"),
    [
        ("hfbsurv", 1, "HierarchicalFusion needs at least 2 views"),
        ("camr", 1, "GatedTensorFusion needs at least 2 views"),
        ("fgcnsurv", 1, "GraphFusion needs at least 2 views"),
        ("deepsurv model/head=time_bins", 2, "Cox needs log-hazards"),
        ("deephit model/head=linear", 2, "BinLikelihood needs time bins"),
        ("camr model/encoder=layered", 2, "GatedTensorFusion needs private codes"),
        ("customics model/fusion=sum", 2, "TwoPhaseHead needs a central code"),
        ("deepsurv model.head.layers=[8,gelu,1]", 2, "no layer 'gelu'"),
        ("deepsurv model.head.layers=[8]", 2, "end at width 1"),
        ("rsf model.n_trees=0", 2, "n_trees cannot be 0"),
        ("fgcnsurv trainer.batch_size=8", 2, "GraphFusion .* trainer.batch_size=null"),
        ("en_cox model.penalties=[0]", 2, "greater than 0"),
    ],
)
def test_what_cannot_work_is_refused_by_name(overrides, n_views, message):
    cohort = simulate(n_patients=20, views=["mrna", "mirna"][:n_views])
    with pytest.raises(UserError, match=message):
        estimator(*overrides.split()).prepare(cohort)
