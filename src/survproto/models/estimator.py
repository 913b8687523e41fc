"""The contract that every model obeys."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from survproto.data.cohort import Cohort
from survproto.data.folds import stratified_folds
from survproto.errors import UserError
from survproto.models.calibration import Calibration
from survproto.models.context import FitContext
from survproto.nn.records import Batch
from survproto.preprocessing.pipeline import Preprocessing, Preprocessor, with_outcomes
from survproto.priors.prior import Prior
from survproto.priors.start import Start

MIN_TRAINING_PATIENTS = 4


@dataclass
class FitLog:
    """How a fit went. It is written to the run folder, not to the saved model.

    Attributes:
        history: One row per epoch, with each loss term.
        facts: What ``metrics.json`` records of the fit, such as the ``epoch`` that was kept.
        held_out: ``fold`` and ``score`` of each training patient in the inner cross-validation.
    """

    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    facts: dict[str, Any] = field(default_factory=dict)
    held_out: pd.DataFrame | None = None


@dataclass(kw_only=True, eq=False)
class Estimator(ABC):
    """Preprocesses, learns a risk, and calibrates it into survival curves.

    A subclass is a dataclass of its settings, and implements ``learn``, ``risk``, ``weights`` and
    ``restore_weights`` on preprocessed patients. ``dataclasses.replace`` gives an unfitted copy.

    Attributes:
        preprocessing: How to prepare the views.
        calibration_folds: The number of folds inside the training patients, whose held-out risks
            calibrate the curves. With 0, those fits are skipped and there are no curves.
        seed: Fixes the whole fit.
        prior: What training starts from: ``tcga``, the path of a prior, or ``None``.
        prior_without: Cancers to leave out of that prior.
        cancer: The patients' cancer, to which that prior then gives more weight.
        opened_prior: That prior without the cohort's patients, once a run has opened it for all its
            fits.
        keeps_clinical: Whether a fit with covariates also fits ``clinical``, its twin without
            omics.
        context: Where the fit reports to. The run sets it.
    """

    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    calibration_folds: int = 2
    seed: int = 0
    prior: str | None = None
    prior_without: list[str] = field(default_factory=list)
    cancer: str | None = None
    opened_prior: Prior | None = field(default=None, repr=False)
    keeps_clinical: bool = field(default=True, repr=False)
    context: FitContext = field(default_factory=FitContext, repr=False)

    has_codes: ClassVar[bool] = False  # Only a model with codes is given subtypes.
    needs_final_fit: ClassVar[bool] = False  # Whether a run fits it even if nothing is saved.

    def __post_init__(self) -> None:
        if self.calibration_folds < 0 or self.calibration_folds == 1:
            raise UserError("model.calibration_folds is 0 for no curves, or at least 2.")

    @property
    def differentiable(self) -> bool:
        """Whether ``risk`` passes gradients to its input, which attributions need."""
        return True

    @property
    def normalises(self) -> bool:
        """Whether the fitted model normalises each sample, in the views that call for it."""
        return self.preprocessing.normalise

    @abstractmethod
    def learn(self, train: Batch, validation: Batch | None) -> None:
        """Fit the weights. Torch's generator is seeded."""

    @abstractmethod
    def risk(self, patients: Batch) -> Tensor:
        """``(B,)`` risks, each from that patient's row alone, for float32 or float64 inputs."""

    @abstractmethod
    def weights(self) -> dict[str, Any]:
        """What ``learn`` found: nested dictionaries of NumPy arrays and JSON values."""

    @abstractmethod
    def restore_weights(self, weights: dict[str, Any]) -> None:
        """The inverse of ``weights``."""

    def prepare(self, cohort: Cohort) -> int:
        """Before any fit starts, refuse what cannot work and import what all fits will need.

        Returns:
            The number of GPUs that the fits can use.
        """
        return 0

    def prior_for(self, cohort: Cohort) -> Prior | None:
        """The prior, if any, without every cancer that shares a patient with the cohort."""
        if self.opened_prior or not self.prior:
            return self.opened_prior
        return Prior.load(self.prior, self.cancer).dropping(self.prior_without).without(cohort)

    def per_patient(self) -> list[str]:
        """Describe what ``weights`` holds of single training patients."""
        return []

    def clinical_twin(self) -> "Estimator":
        """An unfitted model that takes the covariates in the same form as this one, and no omics.

        It shows what the omics add. The default suits a model that is linear in its covariates.
        """
        from survproto.models.ridge import ClinicalCox  # It extends this class.

        return ClinicalCox()

    def embed(self, cohort: Cohort) -> pd.DataFrame | None:
        """Each patient's fused code, after any labels that it gives, if the model has codes."""
        return None

    def codes(self, patients: Batch) -> Tensor | None:
        """The ``(B, width)`` fused codes of preprocessed patients, if the model ``has_codes``."""
        return None

    def nearest_prototype(self, codes: Tensor, k: int) -> Tensor | None:
        """Each code's cluster, counted from 0, if the model has learned ``k`` prototypes."""
        return None

    def held_out_tables(self, test: Cohort) -> dict[str, pd.DataFrame]:
        """Further tables for the run folder, by name, about a fold's test patients."""
        return {}

    def formula(self) -> pd.DataFrame | None:
        """The rows of ``signature.csv``, if the model's risk can be computed by hand."""
        return None

    def fit(self, train: Cohort, validation: Cohort | None = None) -> Self:
        """Learn from ``train``. ``validation`` only chooses among epochs, where there are any."""
        n_events = int(train.observed.event.sum())
        if not n_events or len(train) < MIN_TRAINING_PATIENTS:
            raise UserError(
                f"Too little to learn from: {len(train)} training patients with {n_events} events."
            )
        self.log, self.calibration = FitLog(), None
        # The centres of the subtypes, which ``survproto.findings.subtypes`` adds and reads.
        self.subtypes: dict[str, np.ndarray] | None = None
        self.used_prior = prior = self.prior_for(train)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            own = self.fit_weights(train, validation)
            self.preprocessor = self.measure_reliance(own)
        risks = self.risks(own)
        average = replace(own, covariates=torch.zeros_like(own.covariates))
        omics_risks = self.risks(average) if own.covariates.any() else risks
        # The mean risk with average covariates, which adapting to other patients starts from.
        self.omics_centre: float | None = float(omics_risks.mean())
        self.centre, self.spread = float(risks.mean()), float(risks.std()) or 1.0
        self.threshold = float(np.median(risks))
        self.clinical: Estimator | None = None
        if self.keeps_clinical and train.views and not train.covariates.columns.empty:
            without_omics = replace(train, views={}, auxiliary=())
            twin = replace(self.clinical_twin(), opened_prior=prior)
            self.clinical = twin.inner_copy("clinical").fit(without_omics)
        enough = n_events >= self.calibration_folds and len(train) >= 4 * MIN_TRAINING_PATIENTS
        if self.calibration_folds and enough:
            self.log.held_out = self._hold_out(train)
            # Scores are comparable if they come from one model, and rest on as many views.
            n_views = own.present.sum(0).numpy()
            groups = self.log.held_out.fold.to_numpy() + self.calibration_folds * n_views
            scores = self.log.held_out.score.to_numpy()
            self.calibration = Calibration.fit(scores, train.observed, groups)
            # The training patients' own risks are overfitted, so their median would not split
            # new patients in half. The median of the held-out risks does.
            self.threshold = self.centre + self.spread * float(self.log.held_out.score.median())
        return self

    def fit_weights(self, train: Cohort, validation: Cohort | None) -> Batch:
        """Fit the preprocessing and the weights, and return the preprocessed ``train`` patients.

        A sparse model may then narrow ``preprocessor``. ``measured`` keeps all that it chose from.
        """
        self.preprocessor, patients = self.preprocessing.fit(train)
        self.measured, own = self.preprocessor, patients[: len(train)]
        prior = self.used_prior
        self.start = Start.of(prior, self.preprocessor, own) if prior else None
        held = None
        if validation:
            held = with_outcomes(self.preprocessor.transform(validation), validation)
        self.learn(self._started(patients), held and self._started(held))
        return own

    def measure_reliance(self, patients: Batch) -> Preprocessor:
        """The preprocessor, with how these training patients' risks rest on each feature."""
        measure = partial(self.preprocessor.with_reliance, patients, self.full_risk)
        try:
            return measure(self.differentiable)
        except RuntimeError:  # A ``risk`` that is written in NumPy refuses inputs with gradients.
            return measure(False)

    def inner_copy(self, purpose: str) -> Self:
        """An unfitted copy without calibration or twin, for a fit inside the training patients."""
        return replace(
            self, calibration_folds=0, keeps_clinical=False, context=self.context.inner(purpose)
        )

    def full_risk(self, patients: Batch) -> Tensor:
        """``risk`` for patients as the preprocessing gives them, before a prior adds its score."""
        return self.risk(self._started(patients))

    def predict(self, cohort: Cohort, covariates: bool = True) -> np.ndarray:
        """Each patient's risk. Higher means an earlier event, and above ``threshold`` is high.

        Without ``covariates``, everyone is given the training patients' mean of each.
        """
        patients = self.preprocessor.transform(cohort.blinded())
        return self.risks(replace(patients, covariates=patients.covariates * covariates))

    def predict_survival(self, cohort: Cohort, times: np.ndarray) -> np.ndarray:
        """``(n_patients, n_times)`` probabilities of surviving each time, in days."""
        return self.survival(self.predict(cohort), times)

    def survival(self, risk: np.ndarray, times: np.ndarray) -> np.ndarray:
        """``predict_survival`` for risks already computed."""
        if self.calibration is None:
            raise UserError(
                "This model has no survival curves: it was fitted with calibration_folds=0, "
                "or on too few patients or events to hold some out."
            )
        return self.calibration.survival(self.standardised(risk), np.array(times, float, ndmin=1))

    def state(self) -> dict[str, Any]:
        """All that ``fit`` found."""
        return {
            "preprocessor": asdict(self.preprocessor),
            "calibration": self.calibration and asdict(self.calibration),
            "threshold": self.threshold,
            "centre": self.centre,
            "omics_centre": self.omics_centre,
            "spread": self.spread,
            "start": self.start and asdict(self.start),
            "weights": self.weights(),
            "clinical": self.clinical and self.clinical.state(),
            "subtypes": self.subtypes,
        }

    def restore(self, state: dict[str, Any]) -> Self:
        """The inverse of ``state``, on an estimator with the same settings."""
        self.preprocessor = Preprocessor.from_state(state["preprocessor"])
        self.calibration = state["calibration"] and Calibration(**state["calibration"])
        self.threshold, self.centre, self.spread = (
            state["threshold"],
            state["centre"],
            state["spread"],
        )
        self.omics_centre = state.get("omics_centre")  # Format 1 lacks it.
        self.start = Start(**state["start"]) if state.get("start") else None
        self.subtypes = state.get("subtypes")
        self.restore_weights(state["weights"])
        twin = state.get("clinical")
        self.clinical = self.clinical_twin().restore(twin) if twin else None
        return self

    def _started(self, patients: Batch) -> Batch:
        return self.start(patients) if self.start else patients

    @torch.no_grad()
    def risks(self, patients: Batch) -> np.ndarray:
        """``predict`` for patients who are preprocessed already."""
        # In float32, the rounding of a batched product would depend on who else is scored.
        risks = torch.cat([self.full_risk(chunk) for chunk in patients.chunks()]).numpy()
        if not np.isfinite(risks).all():
            raise UserError(
                "Training diverged: some risks are not finite. Lower the learning rate."
            )
        return risks

    def standardised(self, risk: np.ndarray) -> np.ndarray:
        """Risks on a scale that models fitted to different patients share."""
        return (risk - self.centre) / self.spread

    def _hold_out(self, train: Cohort) -> pd.DataFrame:
        folds = stratified_folds(train, self.calibration_folds, np.random.default_rng(self.seed))
        scores = np.zeros(len(train))
        for fold in range(self.calibration_folds):
            inner = replace(self, opened_prior=self.used_prior).inner_copy(f"calibration-{fold}")
            inner.fit(train[folds != fold])
            scores[folds == fold] = inner.standardised(inner.predict(train[folds == fold]))
        return pd.DataFrame({"fold": folds, "score": scores})
