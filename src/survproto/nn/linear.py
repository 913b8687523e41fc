"""A linear layer whose large CPU products run in oneDNN.

PyTorch sends float32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN, which
ships in the same wheel, uses it on every make, at the same precision.
"""

from typing import Any

import torch
from torch import Tensor, nn

_WORTHWHILE = torch.backends.mkldnn.is_available() and (
    torch.backends.cpu.get_cpu_capability() == "AVX512"
)
_MIN_WEIGHTS = 50_000  # below this, the call costs more than it saves


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``x @ weight.T + bias``, without autograd."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return onednn_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            onednn_linear(grad, weight.T) if for_x else None,
            onednn_linear(grad.T, x.T) if for_weight else None,
            grad.sum(0) if for_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``torch.nn.functional.linear``, in oneDNN where that is possible and faster."""
    if (
        _WORTHWHILE
        and (x.is_cpu and x.dtype == torch.float32 and x.ndim == 2)
        and not (torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
    ):
        return _OneDnnLinear.apply(x, weight, bias)
    return nn.functional.linear(x, weight, bias)


class Linear(nn.Linear):
    """``torch.nn.Linear``, faster for wide layers on the CPU."""

    def forward(self, input: Tensor) -> Tensor:
        wide = self.in_features * self.out_features >= _MIN_WEIGHTS
        return linear(input, self.weight, self.bias) if wide else super().forward(input)
