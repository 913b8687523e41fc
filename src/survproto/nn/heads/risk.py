"""The papers' head."""

from collections.abc import Sequence

from torch import Tensor

from survproto.nn.layers import Perceptron, with_relus
from survproto.nn.plugin import Head
from survproto.nn.records import Batch, Encoding, Layout, Prediction


class RiskHead(Head):
    """The log-hazard ``r = w·h + b + β·c`` of the fused code h and the covariates c.

    Without covariates, this is equation 11 of PCLSurv (Li et al. 2025), and SLCGF's head too.

    Args:
        layout: The inputs that it is built for.
        widths: The widths of hidden layers before the linear one, if any.
        dropout: The rates after the first hidden layers.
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
        layers = [*["norm"] * batch_norm, *with_relus([*widths, 1], dropout)]
        self.layers = Perceptron(layout.fused_width, layers)

    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        risk = self.layers(fused).squeeze(1) + self.clinical_risk(batch)
        return Prediction(risk, risk)
