"""The contract between the network and its plugins."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor, nn

from survproto.errors import UserError
from survproto.nn.cox import RiskSets, clinical_prior, fit_ridge_cox
from survproto.nn.records import Batch, Encoding, Forward, Fused, Layout, Prediction

if TYPE_CHECKING:
    from survproto.nn.network import Network


@dataclass(frozen=True)
class Training:
    """What a hook may look at: the network, all its training patients, and the epoch from 0."""

    network: "Network"
    patients: Batch
    epoch: int = 0


class Plugin(nn.Module, ABC):
    """What encoders, fusions, heads and objectives have in common.

    A plugin is built from a ``Layout`` and its own settings. Its ``forward`` is tensor code, with
    no ``.item()``, no branch on values and no loop over patients. In evaluation mode, no row of a
    batch may affect another. State that changes between steps lives in buffers and is updated by
    the hooks, which run without gradients.

    Attributes:
        needs: The names of what it reads from other plugins, such as ``reconstructions``.
        provides: The names of what it can give to them.
        remedy: What to choose when no other plugin provides what it needs.
        min_views: The fewest views that it works with.
        full_batch: Whether every training step must hold all training patients.
        per_patient: What its buffers hold of single training patients. A saved model says so.
    """

    needs: ClassVar[frozenset[str]] = frozenset()
    provides: ClassVar[frozenset[str]] = frozenset()
    remedy: ClassVar[str] = "Choose a plugin that does, or leave this one out."
    min_views: ClassVar[int] = 1
    full_batch: ClassVar[bool] = False
    per_patient: ClassVar[str] = ""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.require(
            layout.n_views >= self.min_views,
            f"needs at least {self.min_views} views, and the data has {layout.n_views}. Add a "
            "view, or choose +experiment=pclsurv_one_view or +experiment=survproto, which need one",
        )

    def require(self, condition: bool, complaint: str) -> None:
        """Refuse a setting with a sentence that starts with this plugin's name."""
        if not condition:
            raise UserError(f"{type(self).__name__} {complaint}.")

    def before_training(self, training: Training) -> None:
        """Called once, before the first epoch."""

    def before_epoch(self, training: Training) -> None:
        """Called at the start of each epoch."""

    def before_step(self) -> None:
        """Called before each batch."""

    def before_evaluation(self, training: Training) -> None:
        """Called in evaluation mode before patients are scored, and at the end of training."""

    def facts(self) -> dict[str, Any]:
        """JSON values about the finished fit, for its record in ``metrics.json``."""
        return {}

    def labels(self, fused: Tensor) -> dict[str, Tensor]:
        """``(B,)`` labels of the patients with these fused codes, as columns of ``codes.csv``."""
        return {}

    def nearest_prototype(self, fused: Tensor, k: int) -> Tensor | None:
        """``(B,)`` clusters from 0, if it has ``k`` prototypes. Subtypes may start from them."""
        return None

    def penalised_parameters(self) -> list[Tensor]:
        """The weights that a penalty on the whole network applies to."""
        return [parameter for parameter in self.parameters() if parameter.requires_grad]


class Encoder(Plugin):
    """Turns each view into a code. Its constructor sets ``width``, the size d of a code."""

    width: int

    @abstractmethod
    def forward(self, batch: Batch) -> Encoding:
        """The ``(V, B, width)`` codes, with any parts that ``Layout.needs`` asks for."""


class Fusion(Plugin):
    """Joins a patient's codes. Its constructor sets ``width``, the size of the fused code."""

    width: int

    @abstractmethod
    def forward(self, encoding: Encoding, batch: Batch) -> Tensor | Fused:
        """The ``(B, width)`` fusion of ``encoding.shared``, in which no absent view counts."""


class Head(Plugin):
    """Turns the fused code into a risk, and has a linear path for the covariates.

    That path starts at the Cox model of the training patients' covariates, so that the omics learn
    what the covariates leave unexplained, however short the training is.
    """

    provides = frozenset({"log-hazards"})

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        n_terms = self.clinical_terms(torch.zeros(0, layout.n_covariates)).shape[1]
        self.clinical = nn.Parameter(torch.zeros(n_terms), requires_grad=n_terms > 0)

    @abstractmethod
    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        """The risk of each patient, which includes ``clinical_risk(batch)``."""

    def before_training(self, training: Training) -> None:
        self.clinical.copy_(self.fit_clinical(training.patients))

    def clinical_terms(self, covariates: Tensor) -> Tensor:
        """The ``(B, n_terms)`` columns in which the covariates' log-hazard is linear."""
        return covariates

    def fit_clinical(self, patients: Batch) -> Tensor:
        """The coefficients of those columns in a Cox model without omics."""
        risk_sets = RiskSets(patients.time, patients.event, patients.stratum)
        terms = self.clinical_terms(patients.covariates)
        return fit_ridge_cox(terms, risk_sets, *clinical_prior(patients, terms.shape[1]))

    def clinical_risk(self, batch: Batch) -> Tensor:
        """The covariates' ``(B,)`` share of the log-hazard."""
        return self.clinical_terms(batch.covariates) @ self.clinical

    def penalised_parameters(self) -> list[Tensor]:
        return [p for p in super().penalised_parameters() if p is not self.clinical]


class Objective(Plugin):
    """A term of the loss, which enters the total multiplied by ``weight``."""

    def __init__(self, layout: Layout, weight: float = 1.0) -> None:
        super().__init__(layout)
        self.require(weight >= 0, f"needs a weight of 0 or more, not {weight}")
        self.weight = weight

    @abstractmethod
    def forward(self, result: Forward, batch: Batch) -> Tensor:
        """The unweighted loss of the batch, as a scalar."""
