"""What the network asks of plugins, and what it tells them."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from helpers import cohort, estimator

from survproto import nn
from survproto.errors import UserError


class FirstSixteen(nn.Plugin):
    """An encoder that extends only Plugin, and needs 16 features."""

    def __init__(self, layout):
        super().__init__(layout)
        self.require(min(layout.n_features) >= 16, "needs 16 features")
        self.layout, self.width = layout, 4
        self.layer, self.spare = torch.nn.Linear(16, 4), torch.nn.Linear(1, 1)

    def forward(self, batch):
        codes = torch.stack([self.layer(x[:, :16]) for x in batch.views])
        return nn.Encoding(codes, codes.detach(), codes)


class NoWidth(nn.Fusion):
    def forward(self, encoding, batch):
        return encoding.shared.sum(0)


class WrongWidth(NoWidth):
    width = 7


class NoForward(nn.Fusion):
    width = 7


class IgnoresTheFusion(nn.RiskHead):
    def forward(self, fused, encoding, batch):
        risk = encoding.shared.sum((0, 2))
        return nn.Prediction(risk, risk)


class MixesPatients(nn.SumFusion):
    def forward(self, encoding, batch):
        codes = super().forward(encoding, batch)
        return codes - codes.mean(0)


class PerPatientLoss(nn.Objective):
    def forward(self, result, batch):
        return result.prediction.risk


class Constant(nn.Objective):
    def forward(self, result, batch):
        return result.fused.detach().sum()


def test_a_plugin_is_checked_and_built_with_the_real_names():
    train = cohort(covariates=["age", "sex"])
    model = estimator("deepsurv", "trainer.max_epochs=1", "model.preprocessing.max_features=20")
    model = replace(model, encoder=partial(FirstSixteen))
    model.prepare(train)
    layout = model.fit(train).network.encoder.layout
    assert layout.views == ("mirna", "mrna")
    assert layout.covariates == ("age", "sex=female", "sex=male")
    assert layout.n_features == (30, 20)
    mrna = train.views["mrna"]
    raw = mrna.matrix(mrna.features.get_indexer(layout.features[1]))
    given = model.preprocessor.transform(train).views[1]
    assert torch.cosine_similarity(given, torch.tensor(raw - raw.mean(0)), dim=0).min() > 0.95


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("survproto model/fusion=bilinear", "StackedHead needs summed codes.*model/fusion=sum"),
        ("survproto model/fusion=concatenation", "model/fusion=sum"),
        ("slcgf model/objectives=[cox]", "encoder, PerceptronEncoder, would never.*branch=online"),
        ("slcgf model/objectives=[cox,sparsity]", "encoder, PerceptronEncoder, would never"),
        ("pclsurv model.objectives.cox=null", "head, RiskHead, would never learn.*cox"),
        ("pclsurv model.objectives.cox.weight=0", "head, RiskHead, would never learn"),
        ("hfbsurv model.objectives.cox=null", "learn nothing.*cox"),
        ("survproto model.objectives.cox=null", "learn nothing.*cox"),
        ("deepsurv model.objectives.cox=null", "no objective"),
    ],
)
def test_a_mixture_with_an_idle_part_is_refused_with_the_remedy(overrides, message):
    for start in ("prepare", "fit"):
        with pytest.raises(UserError, match=message):
            getattr(estimator(*overrides.split()), start)(cohort(30))


@pytest.mark.parametrize(
    "overrides",
    [
        "pclsurv model.objectives.reconstruction.weight=0",
        "slcgf model/objectives=[cox] model.encoder.branch=online",
        "customics model/objectives=[cox]",
    ],
)
def test_an_ablation_that_leaves_every_part_learning_is_allowed(overrides):
    model = estimator(*overrides.split())
    model.prepare(cohort(30))
    assert model.rehearsed


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"fusion": NoWidth}, "NoWidth must set self.width"),
        ({"fusion": WrongWidth}, r"fused code in shape \(30, 7\), not \(30, 50\)"),
        ({"fusion": MixesPatients}, "depend on who else is scored"),
        ({"fusion": NoForward}, "NoForward must define forward"),
        ({"fusion": torch.nn.Identity}, "Identity must extend"),
        ({"head": IgnoresTheFusion}, "head, IgnoresTheFusion, would never learn"),
        ({"extra": PerPatientLoss}, r"PerPatientLoss must return its loss in shape \(\)"),
        ({"extra": Constant}, "objective extra would have no effect"),
    ],
)
def test_a_plugin_that_breaks_the_contract_is_named(parts, message):
    model = estimator("pclsurv")
    parts = {role: partial(cls) for role, cls in parts.items()}
    objectives = model.objectives | {"extra": parts.pop("extra", None)}
    with pytest.raises(UserError, match=message):
        replace(model, objectives=objectives, **parts).prepare(cohort(30))


def test_a_fusion_whose_code_nothing_reads_is_refused():
    class WithoutWeights(nn.Head):
        forward = IgnoresTheFusion.forward

    model = replace(estimator("pclsurv_no_prototypes"), head=partial(WithoutWeights))
    with pytest.raises(UserError, match="fusion, BilinearFusion, would never learn"):
        model.prepare(cohort(30))
