"""Building blocks that know which patients lack a view."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from survproto.errors import UserError
from survproto.nn.fast_cpu import Dropout, Linear
from survproto.nn.records import Batch

Layers = Sequence[int | float | str]
# This logit vanishes in a softmax, yet keeps gradients finite at half precision.
EXCLUDED = -1e4


def unit(x: Tensor) -> Tensor:
    """Scale the last axis to length 1; zeros stay zeros."""
    return x * (x.square().sum(-1, keepdim=True) + 1e-12).rsqrt()


def signed_sqrt(x: Tensor) -> Tensor:
    """``sign(x)·√|x|``, smoothed so that its gradient is finite at 0."""
    return x * (x.square() + 1e-8).pow(-0.25)


def masked_mean(x: Tensor, mask: Tensor, dim: int | None = None) -> Tensor:
    """The mean of ``x`` where ``mask`` is true, and 0 where it never is.

    ``mask`` has the size of ``x`` on the reduced axes, and broadcasts on the others.
    """
    return (x * mask).sum(dim) / mask.sum(dim).clamp(min=1)


def side_by_side(codes: Tensor, present: Tensor) -> Tensor:
    """``(V, B, d)`` codes as ``(B, V·d)``, with zeros for absent views."""
    return (codes * present[..., None]).transpose(0, 1).flatten(1)


class MaskedBatchNorm(nn.BatchNorm1d):
    """Batch normalisation whose statistics leave out absent patients.

    The running averages start at zero and are corrected for that, as Adam's are. Torch's variance
    starts at 1, which outweighs the small variances of unit-length inputs for a hundred steps.
    """

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def reset_running_stats(self) -> None:
        super().reset_running_stats()
        self.running_var.zero_()

    def forward(self, input: Tensor, present: Tensor | None = None) -> Tensor:
        if not self.training:
            steps = self.num_batches_tracked.to(self.running_mean.dtype)
            filled = 1 - (1 - self.momentum) ** steps.clamp(min=1)
            variance = self.running_var / filled + (steps == 0)
            return self._scale(input - self.running_mean / filled, variance)
        if present is None:
            return super().forward(input)
        mask, n = present[:, None], present.sum()
        mean = masked_mean(input.to(self.running_mean.dtype), mask, 0)
        centred = (input - mean) * mask
        variance = masked_mean(centred.square(), mask, 0)
        with torch.no_grad():
            rate = (n > 1).to(mean.dtype) * self.momentum
            self.running_mean.lerp_(mean, rate)
            self.running_var.lerp_(variance * n / (n - 1).clamp(min=1), rate)
            self.num_batches_tracked += n > 1
        return self._scale(centred, variance)

    def _scale(self, centred: Tensor, variance: Tensor) -> Tensor:
        scale = (variance + self.eps).rsqrt()
        return (
            torch.addcmul(self.bias, centred, scale * self.weight)
            if self.affine
            else centred * scale
        )


class Highway(nn.Module):
    """A highway layer: ``g·ReLU(Ah + a) + (1 − g)·h``, with the gate ``g = σ(Gh + b)``."""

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


class Perceptron(nn.Sequential):
    """Layers in the order listed, such as ``[256, "norm", "relu", 0.2, 64]``.

    Args:
        width: The width of the input. The attribute of this name is the width of the output.
        layers: A whole number is a linear layer of that width, a number below 1 is a dropout
            rate, and a word names batch normalisation, a highway layer or an activation.
        bias: Whether the linear layers have a bias.
    """

    def __init__(self, width: int, layers: Layers, bias: bool = True) -> None:
        super().__init__()
        for layer in layers:
            if isinstance(layer, str) and layer in _NAMED:
                self.append(_NAMED[layer](width))
            elif isinstance(layer, int | float) and 0 <= layer < 1:
                self.append(Dropout(layer))
            elif isinstance(layer, int) and layer > 0:
                self.append(Linear(width, layer, bias))
                width = layer
            else:
                raise UserError(
                    f"There is no layer {layer!r}: give a width, a dropout rate below 1, "
                    f"or one of {', '.join(_NAMED)}."
                )
        self.width = width

    def forward(self, input: Tensor, present: Tensor | None = None) -> Tensor:
        """Patients who are not ``present``, a ``(B,)`` mask, count in no batch statistic."""
        for layer in self:
            input = layer(input, present) if isinstance(layer, MaskedBatchNorm) else layer(input)
        return input


def with_relus(widths: Sequence[int], dropout: Sequence[float] = (), norm: bool = False) -> Layers:
    """The list of layers that has these widths, with a ReLU after each but the last.

    Args:
        widths: The hidden widths, and then the output's.
        dropout: The rates after the first ReLUs.
        norm: Whether batch normalisation comes before each ReLU.
    """
    layers: list[int | float | str] = []
    for depth, width in enumerate(widths[:-1]):
        layers += [width, *["norm"] * norm, "relu", *filter(None, dropout[depth : depth + 1])]
    return [*layers, widths[-1]]


def per_view(networks: nn.ModuleList, inputs: Sequence[Tensor], batch: Batch) -> list[Tensor]:
    """Apply each view's network to its input, with statistics from the patients who have it."""
    views = zip(networks, inputs, batch.present, strict=True)
    return [network(x, None if batch.complete else present) for network, x, present in views]
