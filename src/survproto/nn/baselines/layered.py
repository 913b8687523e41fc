"""Networks written as a list of layers, such as ``[256, norm, relu, 0.2, 64]``."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from survproto.errors import UserError
from survproto.nn.heads import Head
from survproto.nn.layers import Dropout, MaskedBatchNorm, Stack
from survproto.nn.linear import Linear
from survproto.nn.plugin import Plugin
from survproto.nn.records import Batch, Encoding, Layout, Prediction

Layers = Sequence[int | float | str]


class Highway(nn.Module):
    """``g·ReLU(Ah + a) + (1 − g)·h``, with the gate ``g = σ(Gh + b)``."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate, self.transform = Linear(width, width), Linear(width, width)

    def forward(self, input: Tensor) -> Tensor:
        return input + self.gate(input).sigmoid() * (self.transform(input).relu() - input)


_NAMED: dict[str, Callable[[int], nn.Module]] = {
    "norm": MaskedBatchNorm,
    "highway": Highway,
    "relu": lambda _: nn.ReLU(),
    "leaky": lambda _: nn.LeakyReLU(0.2),
    "selu": lambda _: nn.SELU(),
    "tanh": lambda _: nn.Tanh(),
    "sigmoid": lambda _: nn.Sigmoid(),
}


class Chain(Stack):
    """Layers in the order listed.

    Args:
        width: Of the input. The attribute of this name is the output's.
        layers: A whole number is an affine layer of that width, a number below 1 is a dropout
            rate, and a word names batch normalisation, a highway layer or an activation.
    """

    def __init__(self, width: int, layers: Layers) -> None:
        super().__init__()
        for layer in layers:
            if isinstance(layer, str) and layer in _NAMED:
                self.append(_NAMED[layer](width))
            elif isinstance(layer, int | float) and 0 <= layer < 1:
                self.append(Dropout(layer))
            elif isinstance(layer, int) and layer > 0:
                self.append(Linear(width, layer))
                width = layer
            else:
                raise UserError(
                    f"There is no layer {layer!r}: give a width, a dropout rate below 1, "
                    f"or one of {', '.join(_NAMED)}."
                )
        self.width = width


def per_view(networks: nn.ModuleList, inputs: Sequence[Tensor], batch: Batch) -> list[Tensor]:
    """Each view's network on its input, with statistics from the patients who have the view."""
    views = zip(networks, inputs, batch.present, strict=True)
    return [network(x, None if batch.complete else present) for network, x, present in views]


class LayeredEncoder(Plugin):
    """One chain of layers per view.

    Args:
        layout: Sizes of the data.
        layers: From the features to the code.
        decoder: Hidden layers from the code back to the features, if some plugin needs that.
    """

    provides = frozenset({"reconstructions"})

    def __init__(self, layout: Layout, layers: Layers, decoder: Layers = ()) -> None:
        super().__init__(layout)
        encoders = [Chain(n, layers) for n in layout.n_features]
        self.encoders, self.width = nn.ModuleList(encoders), encoders[0].width
        same = all(encoder.width == self.width for encoder in encoders)
        self.require(same, "needs a layer that gives all views' codes one width")
        decoded = layout.n_features if "reconstructions" in layout.needs else ()
        self.decoders = nn.ModuleList(Chain(self.width, [*decoder, n]) for n in decoded)

    def forward(self, batch: Batch) -> Encoding:
        views, parts = per_view(self.encoders, batch.views, batch), {}
        if self.training and self.decoders:
            parts["reconstructions"] = per_view(self.decoders, views, batch)
        codes = torch.stack(views)
        return Encoding(codes, codes.detach(), codes, parts)


class LayeredHead(Head):
    """One log-hazard from a chain of layers on the fused code.

    Args:
        layout: Sizes of the data.
        layers: They end at width 1.
        bound: If given, the omics' share ``s`` becomes ``bound·(2σ(s) − 1)``.
    """

    def __init__(self, layout: Layout, layers: Layers, bound: float | None = None) -> None:
        super().__init__(layout)
        self.layers, self.bound = Chain(layout.fused_width, layers), bound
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
