"""An encoder, a fusion, a head and objectives, composed into one network."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from survproto.errors import UserError
from survproto.nn.plugin import Objective, Plugin, Training
from survproto.nn.records import Batch, Encoding, Forward, Fused, Layout


class Network(nn.Module):
    """Builds each plugin for the width that the one before it sets, and runs them in order.

    Each plugin comes as its class with its settings bound. An objective of ``None`` is left out.
    """

    def __init__(
        self,
        layout: Layout,
        encoder: partial[Plugin],
        fusion: partial[Plugin],
        head: partial[Plugin],
        objectives: Mapping[str, partial[Objective] | None],
    ) -> None:
        super().__init__()
        wanted = {name: build for name, build in objectives.items() if build is not None}
        if not wanted:
            raise UserError("The model has no objective. Add one, as in 'model/objectives=[cox]'.")
        layout = replace(layout, needs=_needs([encoder, fusion, head, *wanted.values()]))
        self.encoder = _build(encoder, layout)
        layout = replace(layout, code_width=_width(self.encoder))
        self.fusion = _build(fusion, layout)
        self.layout = layout = replace(layout, fused_width=_width(self.fusion))
        self.head = _build(head, layout)
        self.objectives = nn.ModuleDict({n: _build(build, layout) for n, build in wanted.items()})
        self.plugins = [module for module in self.modules() if isinstance(module, Plugin)]

    def forward(self, batch: Batch) -> Forward:
        fused, encoding = self.fuse(self.encoder(batch), batch)
        return Forward(encoding, fused, self.head(fused, encoding, batch))

    def fuse(self, encoding: Encoding, batch: Batch) -> tuple[Tensor, Encoding]:
        """The fused code, and the encoding with the parts that the fusion adds."""
        fused = self.fusion(encoding, batch)
        if isinstance(fused, Fused):
            return fused.code, replace(encoding, parts=encoding.parts | fused.parts)
        return fused, encoding

    def losses(self, batch: Batch) -> Tensor:
        """The weighted total, followed by each objective's own value."""
        result = self(batch)
        terms = [objective(result, batch) for objective in self.objectives.values()]
        weighted = zip(self.objectives.values(), terms, strict=True)
        total = torch.stack([objective.weight * term for objective, term in weighted]).sum()
        return torch.stack([total, *terms])

    @torch.no_grad()
    def prepare_training(self, training: Training) -> None:
        """Let the plugins see the training patients, before the first epoch."""
        for plugin in self.plugins:
            plugin.before_training(training)

    @torch.no_grad()
    def prepare_epoch(self, training: Training) -> None:
        """Let the plugins begin an epoch, and switch to training mode."""
        for plugin in self.plugins:
            plugin.before_epoch(training)
        if not self.training:
            self.train()

    @torch.no_grad()
    def prepare_step(self) -> None:
        """Let the plugins begin a training step."""
        for plugin in self.plugins:
            plugin.before_step()

    @torch.no_grad()
    def prepare_evaluation(self, training: Training) -> None:
        """Switch to evaluation mode, and bring what the plugins store up to date."""
        self.eval()
        for plugin in self.plugins:
            plugin.before_evaluation(training)

    @torch.no_grad()
    def risks(self, patients: Batch) -> Tensor:
        """``(B,)`` risks. The network must be in evaluation mode."""
        return torch.cat([self(chunk).prediction.risk for chunk in patients.chunks()])

    @torch.no_grad()
    def codes(self, patients: Batch) -> Tensor:
        """``(B, fused_width)`` codes. The network must be in evaluation mode."""
        return torch.cat([self.fuse(self.encoder(chunk), chunk)[0] for chunk in patients.chunks()])

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Load a ``state_dict`` whose buffers may have sizes that depend on the training data."""
        for name, buffer in self.named_buffers():
            if name in state:
                buffer.resize_(state[name].shape)
        self.load_state_dict(state)


def _needs(plugins: list[partial[Any]]) -> frozenset[str]:
    """All that the plugins read from each other, after checking that each need is provided."""
    classes: list[Any] = [plugin.func for plugin in plugins]
    for cls in classes:
        if not issubclass(cls, Plugin):
            raise UserError(
                f"{cls.__name__} must extend Encoder, Fusion, Head or Objective of survproto.nn."
            )
        if inspect.isabstract(cls):
            raise UserError(f"{cls.__name__} must define {', '.join(cls.__abstractmethods__)}.")
    provided = frozenset().union(*(cls.provides for cls in classes))
    for cls in classes:
        if lacking := cls.needs - provided:
            parts = ", ".join(other.__name__ for other in classes[:3])
            raise UserError(
                f"{cls.__name__} needs {' and '.join(sorted(lacking))}, "
                f"which none of {parts} provides. {cls.remedy}"
            )
    return frozenset().union(*(cls.needs for cls in classes))


def _build(plugin: partial[Any], layout: Layout) -> Any:
    try:
        return plugin(layout)
    except UserError:
        raise
    except (TypeError, ValueError) as error:
        raise UserError(f"{plugin.func.__name__} cannot take its settings: {error}") from error


def _width(plugin: Plugin) -> int:
    width: Any = getattr(plugin, "width", None)
    plugin.require(bool(width), "must set self.width, the size of its codes, in its constructor")
    return width
