"""The contract between the network and its plugins."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from torch import nn

from survproto.errors import UserError
from survproto.nn.records import Batch, Layout

if TYPE_CHECKING:
    from survproto.nn.network import Network


@dataclass(frozen=True)
class Training:
    """What a hook may look at: the network, all its training patients, and the epoch from 0."""

    network: "Network"
    patients: Batch
    epoch: int = 0


class Plugin(nn.Module):
    """An encoder, fusion, head or objective, built from a ``Layout`` and its own settings.

    ``forward`` is tensor code with no ``.item()``, no branch on values and no loop over patients.
    State that changes between steps lives in buffers and is updated by the hooks, which run
    without gradients.

    Attributes:
        needs: Names of the ``Encoding.parts`` or the kind of head output that it reads.
        provides: Those that it can give.
        min_views: The fewest views it works with.
        per_patient: What its buffers hold of single training patients; a saved model says so.
    """

    needs: ClassVar[frozenset[str]] = frozenset()
    provides: ClassVar[frozenset[str]] = frozenset()
    min_views: ClassVar[int] = 1
    per_patient: ClassVar[str] = ""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.require(
            layout.n_views >= self.min_views,
            f"needs at least {self.min_views} views, and the data has {layout.n_views}",
        )

    def require(self, condition: bool, complaint: str) -> None:
        """Refuse a setting, naming this plugin."""
        if not condition:
            raise UserError(f"{type(self).__name__} {complaint}.")

    def before_training(self, training: Training) -> None:
        """Called once."""

    def before_epoch(self, training: Training) -> None:
        """Called at the start of each epoch."""

    def before_step(self) -> None:
        """Called before each batch."""

    def before_evaluation(self, training: Training) -> None:
        """Called in evaluation mode before patients are scored, and at the end of training."""


class Objective(Plugin):
    """A loss term: ``forward(result: Forward, batch: Batch)`` returns an unweighted scalar."""

    def __init__(self, layout: Layout, weight: float = 1.0) -> None:
        super().__init__(layout)
        self.require(weight >= 0, f"needs a weight of 0 or more, not {weight}")
        self.weight = weight
