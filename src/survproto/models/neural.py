"""The estimator that trains a composed network with Lightning."""

import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from survproto.data.cohort import Cohort
from survproto.data.folds import stratified_folds
from survproto.errors import UserError
from survproto.models.estimator import Estimator
from survproto.models.ridge import ClinicalCox
from survproto.nn import Batch, Head, Layout, Network, Objective, Plugin
from survproto.nn.rehearsal import rehearse
from survproto.preprocessing.pipeline import Preprocessor
from survproto.priors.networks import start_from
from survproto.priors.start import Start

STOPPING_FOLDS = 5
Factories = Sequence[Callable[..., Any]]


@dataclass(kw_only=True, eq=False)
class NeuralEstimator(Estimator):
    """Any mixture of plugins. It trains on ``device`` and scores on the CPU.

    Attributes:
        encoder: A plugin class with its settings bound, as are the fusion, head and objectives.
        optimizer: Builds the optimiser from parameters.
        scheduler: Builds a learning-rate schedule that steps once per epoch.
        max_epochs: How long to train.
        stopping: Which epoch to keep when ``fit`` is given no validation patients. ``last``;
            ``split``, the best on a fifth of the training patients, who are set aside; or
            ``inner``, the best on average over five such splits, then trained on all patients.
        batch_size: Roughly how many patients a step holds, or ``None`` for all.
        precision: Lightning's ``32-true``, ``bf16-mixed`` or ``16-mixed``.
        compile: Whether to compile the step.
        device: A torch device, or ``auto`` for a GPU if there is one.
        callbacks: Lightning callbacks, each as its class with its settings bound.
        loggers: Lightning loggers, likewise.
        rehearsed: Whether the mixture has passed its check, which copies then skip.
    """

    encoder: partial[Plugin]
    fusion: partial[Plugin]
    head: partial[Plugin]
    objectives: Mapping[str, partial[Objective] | None]
    optimizer: Callable[..., torch.optim.Optimizer]
    scheduler: Callable[..., Any] | None = None
    max_epochs: int = 20
    stopping: str = "last"
    batch_size: int | None = 64
    precision: str = "32-true"
    compile: bool = False
    device: str = "auto"
    callbacks: Factories = ()
    loggers: Factories = ()
    rehearsed: bool = field(default=False, repr=False)

    has_codes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_epochs < 1:
            raise UserError(f"trainer.max_epochs is a positive number, not {self.max_epochs!r}.")
        if self.batch_size is not None and self.batch_size < 2:
            raise UserError(f"trainer.batch_size is null or at least 2, not {self.batch_size!r}.")
        if self.stopping not in {"last", "split", "inner"}:
            raise UserError(f"trainer.stopping is last, split or inner, not {self.stopping!r}.")
        if self.precision not in {"32-true", "bf16-mixed", "16-mixed"}:
            raise UserError("trainer.precision is 32-true, bf16-mixed or 16-mixed.")

    def fit(self, train: Cohort, validation: Cohort | None = None) -> Self:
        self._n_epochs = self.max_epochs
        if validation is None and self.stopping != "last":
            folds = stratified_folds(train, STOPPING_FOLDS, np.random.default_rng(self.seed))
            if self.stopping == "split":
                return super().fit(train[folds != 0], train[folds == 0])
            fits = (
                self.inner_copy(f"stopping-{k}").fit(train[folds != k], train[folds == k])
                for k in range(STOPPING_FOLDS)
            )
            history = pd.concat([fit.log.history for fit in fits])
            if "validation/c_index" in history:
                self._n_epochs = int(history.groupby("epoch")["validation/c_index"].mean().idxmax())
        return super().fit(train, validation)

    def prepare(self, cohort: Cohort) -> int:
        import survproto.models.training.trainer  # noqa: F401

        device = choose_device(self.device)
        self._rehearse(_layout(self.preprocessing.fit(cohort)[0]), len(cohort))
        if device.type == "cpu":
            return 0
        return torch.cuda.device_count() if self.device in {"auto", "cuda"} else 1

    def learn(self, train: Batch, validation: Batch | None) -> None:
        # Lightning takes seconds to import, which scoring with a saved model need not pay.
        from survproto.models.training.datamodule import FoldData
        from survproto.models.training.module import SurvivalModule
        from survproto.models.training.trainer import fit_module

        device = choose_device(self.device)
        layout = _layout(self.preprocessor, self.start)
        self._rehearse(layout, len(train))
        self.network = self._network(layout)
        n_pretrained = None
        if self.used_prior and self.used_prior.network:
            n_pretrained = start_from(self.network, self.used_prior.network, self._network)
        data = FoldData(train, validation, self.batch_size, device)
        module = SurvivalModule(self.network, data, self.optimizer, self.scheduler, self.compile)
        started = time.perf_counter()
        fit_module(
            module,
            device,
            self._n_epochs,
            self.precision,
            self.callbacks,
            self.loggers,
            self.context,
        )
        seconds = time.perf_counter() - started
        self._freeze()
        kept = module.best or module.history[-1]
        self.log.history = pd.DataFrame(module.history)
        self.log.facts = {
            "epoch": kept["epoch"],
            "validation_c_index": kept.get("validation/c_index"),
            "training_seconds": seconds,
            "device": str(device),
            "pretrained_features": n_pretrained,
        }
        for plugin in self.network.plugins:
            self.log.facts |= plugin.facts()

    def risk(self, patients: Batch) -> Tensor:
        network = self._exact if patients.covariates.dtype == torch.float64 else self.network
        return network(patients).prediction.risk

    def per_patient(self) -> list[str]:
        return [plugin.per_patient for plugin in self.network.plugins if plugin.per_patient]

    def clinical_twin(self) -> Estimator:
        head = self._exact.head
        return ClinicalCox(terms=head.clinical_terms if isinstance(head, Head) else None)

    def embed(self, cohort: Cohort) -> pd.DataFrame:
        patients = self._started(self.preprocessor.transform(cohort.blinded()))
        patients = patients.to("cpu", torch.float32)
        codes = self.network.codes(patients)
        labels = {
            name: values.numpy()
            for plugin in self.network.plugins
            for name, values in plugin.labels(codes).items()
        }
        table = pd.DataFrame(codes.numpy()).add_prefix("code_")
        return pd.concat([pd.DataFrame(labels, table.index), table], axis=1)

    def codes(self, patients: Batch) -> Tensor:
        return self._exact.codes(self._started(patients))

    def nearest_prototype(self, codes: Tensor, k: int) -> Tensor | None:
        found = (plugin.nearest_prototype(codes, k) for plugin in self._exact.plugins)
        return next((labels for labels in found if labels is not None), None)

    def weights(self) -> dict[str, Any]:
        return {"network": {name: x.numpy() for name, x in self.network.state_dict().items()}}

    def restore_weights(self, weights: dict[str, Any]) -> None:
        with torch.random.fork_rng(devices=[]):
            self.network = self._network(_layout(self.preprocessor, self.start))
        self.network.restore({name: torch.tensor(x) for name, x in weights["network"].items()})
        self._freeze()

    def _network(self, layout: Layout) -> Network:
        return Network(layout, self.encoder, self.fusion, self.head, self.objectives)

    def _rehearse(self, layout: Layout, n_patients: int) -> None:
        if not self.rehearsed:
            with torch.random.fork_rng(devices=[]):
                rehearse(
                    self._network(layout), n_patients, self.max_epochs, self.batch_size is None
                )
            self.rehearsed = True

    def _freeze(self) -> None:
        self.network.zero_grad()
        self.network.cpu().eval().requires_grad_(False)
        self._exact = deepcopy(self.network).double()


def _layout(preprocessor: Preprocessor, start: Start | None = None) -> Layout:
    features = tuple(tuple(scaler.features) for scaler in preprocessor.scalers.values())
    covariates = (*preprocessor.covariates.columns, *(start.columns if start else ()))
    return Layout(
        n_features=tuple(map(len, features)),
        n_covariates=len(covariates),
        views=tuple(preprocessor.scalers),
        features=features,
        covariates=covariates,
    )


def choose_device(name: str) -> torch.device:
    """The device of that name, having checked that it exists."""
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        name = "cuda" if n_gpus else "cpu"
    known = ["cpu", *(["cuda"] if n_gpus else []), *(f"cuda:{i}" for i in range(n_gpus))]
    if name not in known:
        raise UserError(f"device={name} is not here. Torch sees: {', '.join(known)}.")
    return torch.device(f"cuda:{torch.cuda.current_device()}" if name == "cuda" else name)
