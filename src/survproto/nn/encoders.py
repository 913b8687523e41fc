"""The papers' encoders: one perceptron per view, with optional EMA copy, decoder and projectors."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import permutations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from survproto.nn.layers import MaskedBatchNorm, mlp
from survproto.nn.plugin import Plugin, Training
from survproto.nn.records import Batch, Encoding, Layout


class PerceptronEncoder(Plugin):
    """PCLSurv's autoencoder (its equations 1 and 2) and SLCGF's Siamese encoder.

    Decoders and projectors are built when another plugin needs them.

    Args:
        layout: Sizes of the data.
        widths: Hidden widths, then the code's. The decoder mirrors them.
        batch_norm: Whether to normalise every layer, the code without affine terms.
        dropout: Rates after the first hidden layers.
        unit_inputs: Whether each patient's vector is first standardised and scaled to length 1.
        momentum: Share of its weights that the EMA target keeps at each step; ``None`` for no EMA.
        branch: Which codes the fusion reads, ``online`` or ``target``. Through ``target``, no
            gradient of the survival loss reaches the encoders.
        project: Whether the fusion reads each code's mean projection onto the other views.
        projector_width: Hidden width of the projectors.
    """

    provides = frozenset({"reconstructions", "projections"})

    def __init__(
        self,
        layout: Layout,
        widths: Sequence[int],
        batch_norm: bool = False,
        dropout: Sequence[float] = (),
        unit_inputs: bool = False,
        momentum: float | None = None,
        branch: str = "online",
        project: bool = False,
        projector_width: int = 128,
    ) -> None:
        super().__init__(layout)
        self.require(min(widths, default=0) > 0, f"needs positive widths, not {widths}")
        self.require(branch in {"online", "target"}, f"has no branch {branch!r}: online or target")
        self.require(momentum is None or 0 <= momentum <= 1, "needs a momentum from 0 to 1")
        wide = not unit_inputs or min(layout.n_features) > 2
        self.require(wide, "needs at least 3 features per view for unit_inputs")
        self.width, self.needs_of_others = widths[-1], layout.needs
        self.unit_inputs, self.momentum, self.branch = unit_inputs, momentum, branch
        self.project = project and layout.n_views > 1

        self.online = nn.ModuleList()
        for n_features in layout.n_features:
            network = mlp([n_features, *widths], batch_norm=batch_norm, dropout=dropout)
            if batch_norm:
                network.append(MaskedBatchNorm(self.width, affine=False))
            self.online.append(network)
        self.target = None if momentum is None else deepcopy(self.online).requires_grad_(False)
        decoded = layout.n_features if "reconstructions" in layout.needs else ()
        self.decoders = nn.ModuleList(mlp([*reversed(widths), n]) for n in decoded)
        projected = self.project or "projections" in layout.needs
        self.pairs = list(permutations(range(layout.n_views), 2)) if projected else []
        self.projectors = nn.ModuleList(
            mlp([self.width, projector_width, self.width]) for _ in self.pairs
        )

    def before_step(self) -> None:
        if self.target is not None and self.momentum is not None:
            target, online = list(self.target.parameters()), list(self.online.parameters())
            torch._foreach_lerp_(target, online, 1 - self.momentum)  # type: ignore[arg-type]

    def before_evaluation(self, training: Training) -> None:
        """Take the online networks' batch statistics afresh, if they are the ones that score.

        Their weights move so fast that running averages describe a network that is gone.
        """
        norms = [layer for layer in self.online.modules() if isinstance(layer, MaskedBatchNorm)]
        if norms and self._scoring is self.online:
            for norm in norms:
                norm.train().reset_running_stats()
            self._encode(self.online, training.patients[:: 1 + len(training.patients) // 1024])
            self.online.eval()

    @property
    def _scoring(self) -> nn.ModuleList:
        return self.target if self.target and self.branch == "target" else self.online

    def forward(self, batch: Batch) -> Encoding:
        if not self.training:  # only the branch that the fusion reads is needed
            codes = self._encode(self._scoring, batch)
            return Encoding(codes, codes, self._share(codes))

        codes = self._encode(self.online, batch)
        targets = codes.detach() if self.target is None else self._encode(self.target, batch)
        parts = {}
        if self.decoders:
            parts["reconstructions"] = [f(z) for f, z in zip(self.decoders, codes, strict=True)]
        if "projections" in self.needs_of_others:
            parts["projections"] = self._projections(codes)
        shared = self._share(targets if self.branch == "target" else codes)
        return Encoding(codes, targets, shared, parts)

    def _encode(self, networks: nn.ModuleList, batch: Batch) -> Tensor:
        codes = []
        for network, x, present in zip(networks, batch.views, batch.present, strict=True):
            if self.unit_inputs:
                x = F.layer_norm(x, x.shape[1:]) * x.shape[1] ** -0.5
            codes.append(network(x, None if batch.complete else present))
        return torch.stack(codes)

    def _projections(self, codes: Tensor) -> list[Tensor]:
        views = codes.unbind()
        return [f(views[v]) for f, (v, _) in zip(self.projectors, self.pairs, strict=True)]

    def _share(self, codes: Tensor) -> Tensor:
        if not self.project:
            return codes
        return torch.stack(self._projections(codes)).unflatten(0, (len(codes), -1)).mean(1)
