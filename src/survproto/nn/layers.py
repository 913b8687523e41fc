"""Building blocks that know which patients lack a view."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from survproto.nn.linear import Linear

EXCLUDED = -1e4  # a logit that vanishes in a softmax, yet keeps gradients finite at half precision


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


class Dropout(nn.Dropout):
    """Dropout that draws 16 random bits per value: on the CPU, drawing them is most of its cost."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1 and input.is_cpu):
            return super().forward(input)
        words = torch.randint(-(2**63), 2**63 - 1, (input.numel() // 4 + 1,))
        draws = words.view(torch.int16)[: input.numel()].view(input.shape)
        kept = draws >= int(self.p * 2**16) - 2**15
        return input * kept.to(input.dtype).div_(1 - self.p)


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


class Stack(nn.Sequential):
    """Layers in sequence, passing the ``(B,)`` mask of present patients to those that need it."""

    def forward(self, input: Tensor, present: Tensor | None = None) -> Tensor:
        for layer in self:
            masked = isinstance(layer, MaskedBatchNorm | Stack)
            input = layer(input, present) if masked else layer(input)
        return input


def mlp(
    widths: Sequence[int],
    *,
    activation: Callable[[], nn.Module] = nn.ReLU,
    batch_norm: bool = False,
    dropout: Sequence[float] = (),
) -> Stack:
    """A perceptron that ends in a bare linear layer.

    Args:
        widths: Input width, hidden widths, output width.
        activation: Follows each hidden layer.
        batch_norm: Whether to normalise before each activation; no layer then has a bias.
        dropout: Rates after the first activations.
    """
    layers: list[nn.Module] = []
    for depth, (n_in, n_out) in enumerate(pairwise(widths)):
        if depth:
            layers += [MaskedBatchNorm(n_in)] * batch_norm + [activation()]
            layers += [Dropout(rate) for rate in dropout[depth - 1 : depth] if rate]
        layers.append(Linear(n_in, n_out, bias=not batch_norm))
    return Stack(*layers)
