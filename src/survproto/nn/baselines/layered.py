"""An encoder and a head whose shape is a list of layers, such as ``[256, norm, relu, 0.2, 64]``."""

import torch
from torch import Tensor, nn

from survproto.nn.layers import Layers, Perceptron, per_view
from survproto.nn.plugin import Encoder, Head
from survproto.nn.records import Batch, Encoding, Layout, Prediction


class LayeredEncoder(Encoder):
    """A perceptron ``z_v = f_v(x_v)`` for each view, of any shape.

    With a sum for the fusion, it is the first layer of DeepSurv (Katzman et al. 2018) and DeepHit.
    It is also the encoder of HFBSurv, CustOmics and FGCNSurv.

    Args:
        layout: The inputs that it is built for.
        layers: The layers from the features to the code.
        decoder: The hidden layers from the code back to the features, if another plugin needs
            those.
    """

    provides = frozenset({"reconstructions"})

    def __init__(self, layout: Layout, layers: Layers, decoder: Layers = ()) -> None:
        super().__init__(layout)
        encoders = [Perceptron(n, layers) for n in layout.n_features]
        self.encoders, self.width = nn.ModuleList(encoders), encoders[0].width
        same = all(encoder.width == self.width for encoder in encoders)
        self.require(same, "needs a layer that gives all views' codes one width")
        decoded = layout.n_features if "reconstructions" in layout.needs else ()
        self.decoders = nn.ModuleList(Perceptron(self.width, [*decoder, n]) for n in decoded)

    def forward(self, batch: Batch) -> Encoding:
        views, parts = per_view(self.encoders, batch.views, batch), {}
        if self.training and self.decoders:
            parts["reconstructions"] = per_view(self.decoders, views, batch)
        codes = torch.stack(views)
        return Encoding.of(codes, parts)


class LayeredHead(Head):
    """The log-hazard ``r = f(h) + β·c``, with a perceptron f, as in DeepSurv (Katzman et al. 2018).

    Here h is the fused code and c holds the covariates.

    Args:
        layout: The inputs that it is built for.
        layers: The layers of f, which end at width 1.
        bound: If given, ``f(h)`` is squeezed to ``bound·(2σ(f(h)) − 1)``, as in HFBSurv and CAMR.
    """

    def __init__(self, layout: Layout, layers: Layers, bound: float | None = None) -> None:
        super().__init__(layout)
        self.layers, self.bound = Perceptron(layout.fused_width, layers), bound
        self.require(self.layers.width == 1, f"needs layers that end at width 1, not {layers}")
        self.require(bound is None or bound > 0, f"needs a positive bound, not {bound}")

    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        risk = self.log_hazard(fused, batch)
        return Prediction(risk, risk)

    def log_hazard(self, code: Tensor, batch: Batch, present: Tensor | None = None) -> Tensor:
        """``(B,)``, with the covariates' share."""
        score = self.layers(code, present).squeeze(1)
        if self.bound is not None:
            score = self.bound * (score / 2).tanh()
        return score + self.clinical_risk(batch)
