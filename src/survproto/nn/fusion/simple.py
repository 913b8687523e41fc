"""Fusions without weights."""

from torch import Tensor

from survproto.nn.layers import masked_mean, side_by_side, unit
from survproto.nn.plugin import Fusion
from survproto.nn.records import Batch, Encoding, Layout


class SumFusion(Fusion):
    """The sum ``h = Σ_v z_v``, scaled up for the views that a patient lacks.

    PCLSurv (Li et al. 2025) uses it in the ablation of its bilinear fusion.
    """

    provides = frozenset({"summed codes"})

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.width = layout.code_width

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor:
        return masked_mean(encoding.shared, batch.present[..., None], 0) * len(batch.views)


class Concatenation(Fusion):
    """The codes side by side, ``h = [z_1, ..., z_V]``, with zeros for absent views.

    SLCGF uses it in the ablation of its attention.

    Args:
        layout: The inputs that it is built for.
        normalise: Whether each code is first scaled to length 1.
    """

    def __init__(self, layout: Layout, normalise: bool = True) -> None:
        super().__init__(layout)
        self.width, self.normalise = layout.n_views * layout.code_width, normalise

    def forward(self, encoding: Encoding, batch: Batch) -> Tensor:
        codes = unit(encoding.shared) if self.normalise else encoding.shared
        return side_by_side(codes, batch.present)
