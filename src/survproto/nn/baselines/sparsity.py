"""The L1 penalty of HFBSurv and CAMR."""

from torch import Tensor

from survproto.nn.plugin import Objective, Training
from survproto.nn.records import Batch, Forward, Layout


class Sparsity(Objective):
    """The penalty ``‖θ‖₁`` of HFBSurv (Li et al. 2022) and CAMR (Wu et al. 2023).

    It covers the weights θ of the encoder, the fusion and the head, except those of the covariates.
    """

    def __init__(self, layout: Layout, weight: float = 1.0) -> None:
        super().__init__(layout, weight)
        self.penalised: list[Tensor] = []  # A plain list, since other plugins own these weights.

    def before_training(self, training: Training) -> None:
        parts = (training.network.encoder, training.network.fusion, training.network.head)
        self.penalised = [weight for part in parts for weight in part.penalised_parameters()]

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        return sum((p.abs().sum() for p in self.penalised), batch.covariates.new_zeros(()))
