"""Heads: ``forward(fused, encoding, batch)`` returns a ``Prediction``."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from survproto.nn.cox import RiskSets, fit_ridge_cox
from survproto.nn.layers import MaskedBatchNorm, mlp
from survproto.nn.plugin import Plugin, Training
from survproto.nn.records import Batch, Encoding, Layout, Prediction

CLINICAL_PENALTY = 5.0  # ridge penalty on standardised covariates, against the summed likelihood


class Head(Plugin):
    """A head with a linear path for the covariates, beside the fused code.

    The path starts at the training patients' clinical Cox model, so that the omics learn what the
    covariates leave unexplained, however short the training.
    """

    provides = frozenset({"log-hazards"})

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        n = layout.n_covariates
        self.clinical = nn.Parameter(torch.zeros(n), requires_grad=n > 0)

    def before_training(self, training: Training) -> None:
        patients = training.patients
        risk_sets = RiskSets(patients.time, patients.event, patients.stratum)
        self.clinical.copy_(fit_ridge_cox(patients.covariates, risk_sets, CLINICAL_PENALTY))

    def clinical_risk(self, batch: Batch) -> Tensor:
        """The covariates' ``(B,)`` share of the log-hazard."""
        return batch.covariates @ self.clinical


class RiskHead(Head):
    """One log-hazard from the fused code: linear (PCLSurv's equation 11), or a perceptron.

    Args:
        layout: Sizes of the data.
        widths: Hidden widths.
        dropout: Rates after the first hidden layers.
        batch_norm: Whether to normalise the fused code first.
    """

    def __init__(
        self,
        layout: Layout,
        widths: Sequence[int] = (),
        dropout: Sequence[float] = (),
        batch_norm: bool = False,
    ) -> None:
        super().__init__(layout)
        self.layers = mlp([layout.fused_width, *widths, 1], dropout=dropout)
        if batch_norm:
            self.layers.insert(0, MaskedBatchNorm(layout.fused_width))

    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        risk = self.layers(fused).squeeze(1) + self.clinical_risk(batch)
        return Prediction(risk, risk)
