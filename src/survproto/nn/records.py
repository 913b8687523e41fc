"""What plugins receive and return.

Shapes use V for views, B for patients, d for the width of a code and C for covariate columns.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Layout:
    """The sizes a plugin is built for. A width is 0 until the plugin that sets it exists.

    Attributes:
        n_features: Input columns of each view.
        n_covariates: Columns of encoded covariates.
        needs: Optional parts of an ``Encoding`` that some plugin reads.
        code_width: Width of each view's code.
        fused_width: Width of the fused code.
    """

    n_features: tuple[int, ...]
    n_covariates: int = 0
    needs: frozenset[str] = frozenset()
    code_width: int = 0
    fused_width: int = 0

    @property
    def n_views(self) -> int:
        return len(self.n_features)


@dataclass(frozen=True)
class Batch:
    """Preprocessed patients. Outcomes are empty tensors except in training and validation.

    Attributes:
        views: One ``(B, n_features)`` tensor per view; zeros where the patient lacks it.
        present: ``(V, B)`` bool.
        covariates: ``(B, C)``.
        complete: Whether every patient of the whole set has every view, which allows a shortcut.
        time: ``(B,)`` days, in float64 at every precision, so that their order is kept.
        event: ``(B,)`` bool.
        stratum: ``(B,)`` integers; risk sets stay within one.
        auxiliary: ``(B,)`` bool; true for the patients of a cohort that is only borrowed from.
    """

    views: tuple[Tensor, ...]
    present: Tensor
    covariates: Tensor
    complete: bool = False
    time: Tensor = field(default_factory=lambda: torch.empty(0))
    event: Tensor = field(default_factory=lambda: torch.empty(0))
    stratum: Tensor = field(default_factory=lambda: torch.empty(0))
    auxiliary: Tensor = field(default_factory=lambda: torch.empty(0))

    def __len__(self) -> int:
        return self.present.shape[1]

    def __getitem__(self, index: Tensor | slice) -> Self:
        def take(x: Tensor) -> Tensor:
            return x[index] if isinstance(index, slice) else x.index_select(0, index)

        return self._map(take, take, self.present[:, index])

    def to(self, device: torch.device | str, dtype: torch.dtype) -> Self:
        """Move to a device, with views and covariates in ``dtype``."""
        return self._map(
            lambda x: x.to(device, dtype), lambda x: x.to(device), self.present.to(device)
        )

    def joined(self) -> Tensor:
        """All views and then the covariates, side by side."""
        return torch.cat([*self.views, self.covariates], dim=1)

    def chunks(self, size: int = 1024) -> Iterator[Self]:
        """Consecutive slices, to bound the memory of a pass over all patients."""
        return (self[start : start + size] for start in range(0, len(self), size))

    def _map(
        self,
        on_input: Callable[[Tensor], Tensor],
        on_outcome: Callable[[Tensor], Tensor],
        present: Tensor,
    ) -> Self:
        outcome = (self.time, self.event, self.stratum, self.auxiliary)
        time, event, stratum, auxiliary = (on_outcome(x) if len(x) else x for x in outcome)
        return replace(
            self,
            views=tuple(map(on_input, self.views)),
            present=present,
            covariates=on_input(self.covariates),
            time=time,
            event=event,
            stratum=stratum,
            auxiliary=auxiliary,
        )


@dataclass(frozen=True)
class Encoding:
    """An encoder's result. Values at absent views are finite but meaningless: mask them.

    Attributes:
        codes: ``(V, B, d)`` from the online networks.
        targets: ``(V, B, d)`` from the EMA copies; without EMA, the detached online codes.
        shared: ``(V, B, d)``: what the fusion reads.
        parts: What optional parts, or the fusion, add in training, named as in ``Layout.needs``:
            ``reconstructions`` has one ``(B, n_features)`` tensor per view, and ``projections``
            one ``(B, d)`` tensor per ordered pair of views, in ``itertools.permutations`` order.
    """

    codes: Tensor
    targets: Tensor
    shared: Tensor
    parts: dict[str, list[Tensor]] = field(default_factory=dict)


@dataclass(frozen=True)
class Prediction:
    """A head's result.

    Attributes:
        risk: ``(B,)``; higher means an earlier event.
        outputs: ``(..., B)``: what the survival objective trains, such as one log-hazard per view
            and ensemble member, or one logit per time bin.
        counted: Which outputs count, as a bool tensor that broadcasts to them; ``None`` for all.
    """

    risk: Tensor
    outputs: Tensor
    counted: Tensor | None = None


@dataclass(frozen=True)
class Forward:
    """One pass through the network: the encoding, the ``(B, fused_width)`` code, the prediction."""

    encoding: Encoding
    fused: Tensor
    prediction: Prediction
