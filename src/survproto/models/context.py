"""What a fit is told about the run that it belongs to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

EpochListener = Callable[[dict[str, float]], None]


@dataclass(frozen=True)
class FitContext:
    """Where a fit reports to. Nothing in it changes the result.

    Attributes:
        name: Tells the fits of a run apart, as in ``repeat-0-fold-3``.
        folder: The run folder, if there is one.
        on_epoch: Is given each row of the training history, as soon as its epoch has ended.
    """

    name: str = "fit"
    folder: Path | None = None
    on_epoch: EpochListener | None = None

    def inner(self, purpose: str) -> Self:
        """The context of a further fit inside the training patients, which has no listener."""
        return replace(self, name=f"{self.name}-{purpose}", on_epoch=None)
