"""Our own recipe: linear Cox models per view, stacked with the covariates on held-out scores."""

import torch
from torch import Tensor, nn

from survproto.nn.cox import RiskSets, fit_ridge_cox
from survproto.nn.dealing import deal_by_event
from survproto.nn.heads import CLINICAL_PENALTY
from survproto.nn.linear import linear
from survproto.nn.plugin import Objective, Plugin, Training
from survproto.nn.records import Batch, Encoding, Forward, Layout, Prediction

SAMPLE = 2048  # patients at most, from whom covariances are taken
PSEUDO_FEATURES = 20  # of typical size, so that a narrow view keeps its patients' lengths
LEAST_SLOPE = 0.02  # the omics never count against their own direction, and always break ties


class LinearEnsemble(Plugin):
    """For each view, several linear scores in one product: the code has one value per member.

    Args:
        layout: Sizes of the data.
        n_members: Scores per view.
        sharing: Each feature is weighted by its summed squared covariance with all features, to
            this power. One that moves with many others is less likely to be noise.
        unit_inputs: Whether each patient's vector is scaled to about length 1, so that a noisy
            sample weighs no more than a clean one. Otherwise that holds only on average.
    """

    provides = frozenset({"weights"})
    shrinkage: Tensor  # of the training patients, which would cost as much as the rest of a step
    gains: Tensor  # of all views' features in a row; they give a typical patient length 1

    def __init__(
        self, layout: Layout, n_members: int = 9, sharing: float = 0.5, unit_inputs: bool = True
    ) -> None:
        super().__init__(layout)
        self.require(n_members > 0 and sharing >= 0, "needs members, and a sharing of 0 or more")
        self.width, self.sharing, self.unit_inputs = n_members, sharing, unit_inputs
        self.n_features = list(layout.n_features)
        self.weights = nn.ParameterList(torch.zeros(n, n_members) for n in self.n_features)
        self.register_buffer("gains", torch.ones(sum(self.n_features)))
        self.register_buffer("shrinkage", torch.zeros(0, 0), persistent=False)

    def before_training(self, training: Training) -> None:
        patients, gains = training.patients, self.gains.split(self.n_features)
        for x, present, gain in zip(patients.views, patients.present, gains, strict=True):
            rows = (present & ~patients.auxiliary).nonzero()[:, 0]
            x = x[rows[:: 1 + len(rows) // SAMPLE]]
            squares = x.square().sum(0)
            shared = (torch.linalg.multi_dot([x, x.T, x]) * x).sum(0) / squares.clamp(min=1e-12)
            gain.copy_((shared.clamp(min=0) / shared.mean()) ** self.sharing)
            gain /= (gain.square() @ squares / len(x)).sqrt()
        self.shrinkage = self._shrinkage(patients)

    def forward(self, batch: Batch) -> Encoding:
        views = zip(batch.views, self.weights, self.gains.split(self.n_features), strict=True)
        codes = torch.stack([linear(x, weights.T * gain) for x, weights, gain in views])
        if self.unit_inputs:
            everyone = self.training and len(batch) == self.shrinkage.shape[1]
            codes = codes * (self.shrinkage if everyone else self._shrinkage(batch))[..., None]
        return Encoding(codes, codes.detach(), codes, {"weights": list(self.weights)})

    def _shrinkage(self, batch: Batch) -> Tensor:
        """``(V, B)``: one over the length of each patient's weighted view."""
        squares = []
        for x, gain in zip(batch.views, self.gains.split(self.n_features), strict=True):
            prior = PSEUDO_FEATURES / (PSEUDO_FEATURES + len(gain))
            squares.append((1 - prior) * (x.square() @ gain.square()) + prior)
        return torch.stack(squares).rsqrt()


class RidgePenalty(Objective):
    """``½‖w‖²`` per patient, averaged over views and members as the Cox term is."""

    needs = frozenset({"weights"})

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        weights = result.encoding.parts["weights"]
        return torch.stack([w.square().sum(0) for w in weights]).mean() / (2 * len(batch))


class StackedHead(Plugin):
    """Trains each value of each view's code as a Cox model of its own, then weighs them.

    The training patients are dealt to the members but the last, and each member leaves out those
    dealt to it. So every patient has a held-out score, from which a final Cox model learns how much
    the omics add to the covariates. The last member learns from auxiliary patients alone.

    Args:
        layout: Sizes of the data.
        prior_slope: The weight of the omics before looking at the held-out scores.
        auxiliary_slope: Likewise of what auxiliary cohorts taught.
        slope_penalty: The precision of those priors.
        bend: Whether each covariate may have another slope above its mean.
    """

    provides = frozenset({"log-hazards"})
    clinical: Tensor  # coefficients of the covariates, then of their bends
    left_out: Tensor  # (members, training patients)
    offset: Tensor  # each training patient's risk under the covariates alone
    scales: Tensor  # of each member's score
    slopes: Tensor  # of the members' mean, and of the auxiliary member

    def __init__(
        self,
        layout: Layout,
        prior_slope: float = 0.3,
        auxiliary_slope: float = 0.1,
        slope_penalty: float = 100.0,
        bend: bool = True,
    ) -> None:
        super().__init__(layout)
        self.require(layout.code_width >= 3, "needs codes of at least 3 values")
        self.require(slope_penalty > 0, "needs a positive slope_penalty")
        self.n_folds, self.bend = layout.code_width - 1, bend
        self.priors, self.slope_penalty = [prior_slope, auxiliary_slope], slope_penalty
        self.register_buffer("clinical", torch.zeros(layout.n_covariates * (1 + bend)))
        self.register_buffer("slopes", torch.ones(2))
        self.register_buffer("left_out", torch.zeros(0, 0, dtype=torch.bool), persistent=False)
        self.register_buffer("scales", torch.ones(layout.code_width))
        self.register_buffer("offset", torch.zeros(0), persistent=False)

    def before_training(self, training: Training) -> None:
        patients = training.patients
        own = ~patients.auxiliary
        folds = deal_by_event(patients.event * own, self.n_folds)
        dealt = folds == torch.arange(self.n_folds, device=own.device)[:, None]
        self.left_out = torch.cat([dealt | ~own, own[None]])
        # So that the auxiliary member, however many its patients, converges in step with the rest.
        self.scales[-1] = (own.sum() / (~own).sum()).clamp(max=1).sqrt()
        self._own = RiskSets(patients.time, patients.event, patients.stratum, own)
        self.clinical.copy_(fit_ridge_cox(self._covariates(patients), self._own, CLINICAL_PENALTY))
        self.offset = self._covariates(patients) @ self.clinical

    def before_evaluation(self, training: Training) -> None:
        patients = training.patients
        scores = self._scores(training.network.encoder(patients), patients)
        held_out = torch.stack([(scores * self.left_out.T)[:, :-1].sum(1), scores[:, -1]], dim=1)
        x = torch.cat([held_out, self._covariates(patients)], dim=1)
        is_slope = torch.arange(x.shape[1], device=x.device) < 2
        penalty = torch.where(is_slope, self.slope_penalty, CLINICAL_PENALTY)
        prior = x.new_tensor([*self.priors, *[0] * len(self.clinical)])
        fitted = fit_ridge_cox(x, self._own, penalty, prior)
        self.slopes.copy_(fitted[:2].clamp(min=LEAST_SLOPE))
        self.clinical.copy_(fitted[2:])

    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        scores = self._scores(encoding, batch)
        omics = self.slopes[0] * scores[:, :-1].mean(1) + self.slopes[1] * scores[:, -1]
        risk = omics + self._covariates(batch) @ self.clinical
        if not self.training:
            return Prediction(risk, risk)
        whole = len(batch) == self.left_out.shape[1]
        self.require(whole, "trains on all patients at once: set trainer.batch_size=null")
        counted = batch.present[:, None] & ~self.left_out
        return Prediction(risk, (encoding.shared * self.scales).mT + self.offset, counted)

    def _covariates(self, batch: Batch) -> Tensor:
        return torch.cat([batch.covariates, *[batch.covariates.relu()] * self.bend], dim=1)

    def _scores(self, encoding: Encoding, batch: Batch) -> Tensor:
        """``(B, members)``, summed over the views that a patient has."""
        return (encoding.shared * batch.present[..., None]).sum(0) * self.scales
