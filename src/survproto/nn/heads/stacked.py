"""The head of our own recipe, which stacks an ensemble with the covariates."""

import torch
from torch import Tensor

from survproto.nn.cox import RiskSets, clinical_prior, fit_ridge_cox
from survproto.nn.folds import folds_by_event
from survproto.nn.plugin import Head, Training
from survproto.nn.records import Batch, Encoding, Layout, Prediction

LEAST_SLOPE = 0.02  # The omics never count against their own direction, and they break ties.


class StackedHead(Head):
    """Trains each value of each view's code as a Cox model of its own, and then weighs them.

    The risk is ``a·mean_k(s_k) + b·s_last + β·c``, where ``s_k`` is member k's score summed over
    the patient's views, and c holds the covariates. Each member but the last leaves out one fold of
    the training patients, so every patient has a held-out score. A Cox model of those scores gives
    a, b and β, which is stacked generalisation (Wolpert 1992). The last member learns from
    auxiliary patients alone.

    Args:
        layout: The inputs that it is built for.
        prior_slope: The value of a before the held-out scores are seen.
        auxiliary_slope: The value of b before they are seen.
        slope_penalty: The precision of those two priors.
        bend: Whether each covariate may have a second slope above its mean.
    """

    needs = frozenset({"summed codes"})
    remedy = "It weighs the views' scores itself, so choose model/fusion=sum or another head."
    left_out: Tensor  # (members, training patients)
    offset: Tensor  # each training patient's risk under the covariates alone
    scales: Tensor  # of each member's score
    slopes: Tensor  # a and b
    full_batch = True

    def __init__(
        self,
        layout: Layout,
        prior_slope: float = 0.3,
        auxiliary_slope: float = 0.1,
        slope_penalty: float = 100.0,
        bend: bool = True,
    ) -> None:
        self.hinge = bend
        super().__init__(layout)
        self.require(layout.code_width >= 3, "needs codes of at least 3 values")
        self.require(slope_penalty > 0, "needs a positive slope_penalty")
        self.n_folds = layout.code_width - 1
        self.priors, self.slope_penalty = [prior_slope, auxiliary_slope], slope_penalty
        self.clinical.requires_grad_(False)  # The stacking fits it.
        self.register_buffer("slopes", torch.ones(2))
        self.register_buffer("left_out", torch.zeros(0, 0, dtype=torch.bool), persistent=False)
        self.register_buffer("scales", torch.ones(layout.code_width))
        self.register_buffer("offset", torch.zeros(0), persistent=False)

    def clinical_terms(self, covariates: Tensor) -> Tensor:
        return torch.cat([covariates, covariates.relu()], dim=1) if self.hinge else covariates

    def before_training(self, training: Training) -> None:
        super().before_training(training)
        patients = training.patients
        own = ~patients.auxiliary
        folds = folds_by_event(patients.event * own, self.n_folds)
        in_fold = folds == torch.arange(self.n_folds, device=own.device)[:, None]
        self.left_out = torch.cat([in_fold | ~own, own[None]])
        # With this scale, the auxiliary member converges as fast as the others, whatever its size.
        self.scales[-1] = (own.sum() / (~own).sum()).clamp(max=1).sqrt()
        self.offset = self.clinical_risk(patients)

    def before_evaluation(self, training: Training) -> None:
        patients = training.patients
        scores = self._scores(training.network.codes(patients), patients)
        held_out = torch.stack([(scores * self.left_out.T)[:, :-1].sum(1), scores[:, -1]], dim=1)
        x = torch.cat([held_out, self.clinical_terms(patients.covariates)], dim=1)
        penalty, prior = clinical_prior(patients, len(self.clinical))
        penalty = torch.cat([penalty.new_full((2,), self.slope_penalty), penalty])
        prior = torch.cat([prior.new_tensor(self.priors), prior])
        risk_sets = RiskSets(patients.time, patients.event, patients.stratum, ~patients.auxiliary)
        fitted = fit_ridge_cox(x, risk_sets, penalty, prior)
        self.slopes.copy_(fitted[:2].clamp(min=LEAST_SLOPE))
        self.clinical.copy_(fitted[2:])

    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        scores = self._scores(fused, batch)
        omics = self.slopes[0] * scores[:, :-1].mean(1) + self.slopes[1] * scores[:, -1]
        risk = omics + self.clinical_risk(batch)
        if not self.training:
            return Prediction(risk, risk)
        counted = batch.present[:, None] & ~self.left_out
        return Prediction(risk, (encoding.shared * self.scales).mT + self.offset, counted)

    def _scores(self, fused: Tensor, batch: Batch) -> Tensor:
        """``(B, members)``. The fusion scales its sum up for absent views, which is undone here."""
        return fused * batch.present.to(fused.dtype).mean(0)[:, None] * self.scales
