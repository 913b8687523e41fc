"""The L1 penalty of HFBSurv and CAMR."""

from torch import Tensor

from survproto.nn.plugin import Objective, Training
from survproto.nn.records import Batch, Forward, Layout


class Sparsity(Objective):
    """``‖θ‖₁`` over the encoder, the fusion and the head. The covariates' path is left free."""

    def __init__(self, layout: Layout, weight: float = 1.0) -> None:
        super().__init__(layout, weight)
        self.penalised: list[Tensor] = []  # a plain list, since other plugins own them

    def before_training(self, training: Training) -> None:
        self.penalised = [
            parameter
            for name, parameter in training.network.named_parameters()
            if parameter.requires_grad and not name.startswith(("objectives.", "head.clinical"))
        ]

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        return sum((p.abs().sum() for p in self.penalised), batch.covariates.new_zeros(()))
