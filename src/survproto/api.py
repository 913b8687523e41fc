"""The Python API, in scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from survproto.concordance import harrell_c
from survproto.config import build, compose
from survproto.data.assembly.outcomes.endpoints import OutcomeFormat, outcome_settings
from survproto.data.cohort import Cohort
from survproto.data.features import with_symbols
from survproto.data.folds import first_copies
from survproto.data.ids import patient_key
from survproto.data.sources.frames import cohort_from_frames
from survproto.data.twins import separate_twins
from survproto.errors import UserError
from survproto.evaluation.results import Results
from survproto.findings.coefficients import coefficient_table
from survproto.findings.explanations import N_FEATURES, explain
from survproto.findings.subtypes import add_subtypes, assign
from survproto.models.adaptation import adapt
from survproto.models.store import SEEN_BY_PRIOR, Provenance, save_model
from survproto.prediction import load_model, needs_of
from survproto.preprocessing.compatibility import check_compatible
from survproto.workflows import Experiment, subtype_settings

Patients: TypeAlias = Mapping[str, pd.DataFrame] | pd.DataFrame | Cohort
Outcomes: TypeAlias = pd.DataFrame | np.ndarray | None
CLINICAL = "clinical"


class SurvivalModel(BaseEstimator):
    """Any experiment, by name, as a scikit-learn estimator.

    ``X`` maps each view's name to a patients-by-features frame indexed by patient id, with the
    clinical table, if any, under ``"clinical"``. One frame with ``(view, feature)`` columns serves
    too, as does a plain frame for a single view, or a ``Cohort``. ``y`` has the columns ``time``
    (days) and ``event`` under the same ids, or is scikit-survival's array in the order of ``X``.

    Args:
        experiment: As in ``+experiment=``.
        overrides: As on the command line, such as ``["trainer.max_epochs=50"]``.
        config_dir: A folder of your own configs, as in ``--config-dir``.
        accept_shift: Whether to score omics that look shifted, for patients who truly differ.
    """

    _loaded: Provenance | None = None

    def __init__(
        self,
        experiment: str = "survproto",
        overrides: Sequence[str] = (),
        config_dir: str | Path | None = None,
        accept_shift: bool = False,
    ) -> None:
        self.accept_shift = accept_shift
        self.experiment, self.overrides, self.config_dir = experiment, overrides, config_dir

    def fit(self, X: Patients, y: Outcomes = None) -> Self:
        """Train on all these patients. One who is there twice counts once."""
        config = self._config(X)
        everyone, twins = separate_twins(_training_cohort(X, y, config))
        cohort = everyone[first_copies(everyone, twins)]
        subtypes = subtype_settings(config)
        self.estimator_ = build(config["model"]).fit(cohort)
        if subtypes:
            add_subtypes(self.estimator_, cohort, subtypes)
        self.provenance_ = Provenance.of(config, everyone, self.estimator_.used_prior)
        return self

    def predict(self, X: Patients) -> pd.Series:
        """Each patient's risk, in order of first appearance; higher means an earlier event."""
        cohort = self._new_cohort(X)
        return _as_given(pd.Series(self.estimator_.predict(cohort), name="risk"), cohort, X)

    def predict_survival_function(
        self, X: Patients, times: Sequence[float] | None = None
    ) -> pd.DataFrame:
        """Survival probabilities, patients by ``times`` in days (default: all event times).

        Past the training patients' longest follow-up they are NaN.
        """
        cohort = self._new_cohort(X)
        calibration = self.estimator_.calibration
        days = (
            np.unique(calibration.times)
            if times is None and calibration
            else np.array(times, ndmin=1)
        )
        curves = pd.DataFrame(self.estimator_.predict_survival(cohort, days), columns=days)
        return _as_given(curves, cohort, X)

    def predict_subtype(self, X: Patients) -> pd.Series:
        """Each patient's subtype. They are numbered from 1, in the order of their mean risk."""
        cohort = self._new_cohort(X)
        if not self.estimator_.subtypes:
            raise UserError(
                "This model has no subtypes. They need a network, such as survproto or pclsurv, "
                "trained by this version on enough patients and without subtypes=null."
            )
        return _as_given(pd.Series(assign(self.estimator_, cohort), name="subtype"), cohort, X)

    def explain(self, X: Patients, n_features: int = N_FEATURES) -> pd.DataFrame:
        """The views, covariates and features that raise and lower each patient's risk.

        The rows are those of ``explanations.csv``, with up to ``n_features`` in each direction.
        """
        cohort = self._new_cohort(X)
        given = _as_given(pd.Series(cohort.patients), cohort, X)
        table = explain(self.estimator_, cohort, n_features).set_index("patient").loc[given]
        return table.rename(index=dict(zip(given, given.index, strict=True))).reset_index(
            names="patient"
        )

    def coefficients(self) -> pd.DataFrame:
        """A linear model's coefficients that are not 0, for one unit of each standardised input.

        For a signature, the table is ``signature.csv``, which also has the scaling and the cut-off.
        """
        check_is_fitted(self)
        if (formula := self.estimator_.formula()) is not None:
            return formula.reset_index(drop=True)
        if (table := coefficient_table(self.estimator_)) is None:
            raise UserError("This model is not linear, so it has no coefficients. Use explain.")
        return with_symbols(table)

    def score(self, X: Patients, y: Outcomes = None) -> float:
        """Harrell's C on the patients who have an outcome and are new to the model's prior."""
        cohort = self._new_cohort(X, y)
        if cohort.outcome is None:
            raise UserError("A score needs the outcomes, y.")
        counted = np.isfinite(cohort.outcome.time)
        _, seen = self.provenance_.knows(cohort)
        if counted.any() and seen[counted].all():
            raise UserError(f"The model cannot be scored: {SEEN_BY_PRIOR}.")
        counted &= ~seen
        cohort = cohort[counted]
        return harrell_c(
            self.estimator_.predict(cohort), cohort.observed.time, cohort.observed.event
        )

    def adapt(self, X: Patients, y: Outcomes = None, refit_baseline: bool = False) -> Self:
        """A copy of the model for the platform that the reference samples ``X`` were measured on.

        Outcomes are used only with ``refit_baseline``, which takes the baseline hazard from them.
        """
        check_is_fitted(self)
        reference = self._read(X, y) if refit_baseline else self._read(X, None, covariates={})
        return self._adapted(reference, refit_baseline=refit_baseline)

    def without_covariates(self) -> Self:
        """A copy of the model that scores patients from their omics alone."""
        check_is_fitted(self)
        return self._adapted(None, omics_only=True)

    def cross_validate(self, X: Patients | None = None, y: Outcomes = None) -> Results:
        """Cross-validate as the command line does, writing nothing. ``X`` replaces ``dataset=``."""
        config = self._config(X)
        return Experiment(config, None if X is None else _training_cohort(X, y, config)).evaluate()

    def save(self, path: str | Path) -> None:
        """Write a new model folder, which the ``predict`` command reads too."""
        check_is_fitted(self)
        save_model(self.estimator_, self.provenance_, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | Path, allow: Sequence[str] = ()) -> Self:
        """Open a model folder. ``allow`` names the packages whose plugins it may load.

        If it is fitted again, it keeps the unit and coding of its outcomes. Unless it is given
        overrides, it keeps all its other settings too.
        """
        estimator, provenance = load_model(Path(path), allow)
        model = cls(provenance.experiment)
        model.estimator_, model.provenance_, model._loaded = estimator, provenance, provenance
        return model

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        copy._loaded = self._loaded
        return copy

    def _config(self, X: Patients | None) -> dict[str, Any]:
        overrides = [self.overrides] if isinstance(self.overrides, str) else list(self.overrides)
        loaded = self._loaded
        unchanged = loaded and not overrides and self.experiment == loaded.experiment
        frames = X is not None and not isinstance(X, Cohort)
        if frames and not any(override.startswith("dataset=") for override in overrides):
            overrides[:0] = ["dataset=folder", "dataset.path=X"]  # Frames are read as files are.
        if loaded and unchanged:
            config = compose(overrides)
            config.update(name=loaded.experiment, model=loaded.settings)
            config["dataset"] |= loaded.inputs
        else:
            folder = Path(self.config_dir) if self.config_dir else None
            config = compose([f"+experiment={self.experiment}", *overrides], folder)
        return config | {"dataset": loaded.complete(config["dataset"])} if loaded else config

    def _new_cohort(self, X: Patients, y: Outcomes = None) -> Cohort:
        check_is_fitted(self)
        cohort = self._read(X, y)
        check_compatible(self.estimator_.preprocessor, cohort, self.accept_shift)
        return cohort

    def _read(self, X: Patients, y: Outcomes, **needs: Any) -> Cohort:
        outcomes = OutcomeFormat(**self.provenance_.outcome_format)
        return _cohort(X, y, outcome_format=outcomes, **needs_of(self.estimator_) | needs)

    def _adapted(self, reference: Cohort | None, **steps: bool) -> Self:
        model = copy(self)
        model.estimator_, model.provenance_ = adapt(
            self.estimator_, self.provenance_, reference, **steps
        )
        return model


def load_dataset(name: str, overrides: Sequence[str] = ()) -> Cohort:
    """A data set by name, with overrides such as ``["dataset.covariates=[age]"]``."""
    return build(compose([f"dataset={name}", *overrides])["dataset"])


def _training_cohort(X: Patients, y: Outcomes, config: Mapping[str, Any]) -> Cohort:
    dataset = config["dataset"]
    if y is None and not isinstance(X, Cohort):
        raise UserError("Training needs the outcomes, y.")
    if dataset["auxiliary"]:
        raise UserError("Give dataset.auxiliary to load_dataset, and the Cohort it returns as X.")
    settings = {key: dataset[key] for key in ("views", "covariates", "complete")}
    return _cohort(X, y, outcome_format=OutcomeFormat(**outcome_settings(dataset)), **settings)


def _cohort(
    X: Patients, y: Outcomes, views: Sequence[str] | None = None, **settings: Any
) -> Cohort:
    if isinstance(X, Cohort):
        if y is not None:
            raise UserError("A Cohort brings its own outcomes: give no y with it.")
        return X
    frames = _frames(X)
    if isinstance(y, np.ndarray):
        ids = _ids(X)
        if len(y.dtype.names or ()) != 2 or len(y) != len(ids):
            raise UserError(
                f"y as an array needs {len(ids)} records of (event, time), one per patient."
            )
        y = pd.DataFrame(y, index=ids).set_axis(["event", "time"], axis=1)
    clinical = frames.pop(CLINICAL, None)
    if absent := set(views or ()) - set(frames):
        raise UserError(f"dataset.views names {sorted(absent)}, but X has {list(frames)}.")
    return cohort_from_frames({v: frames[v] for v in views or frames}, y, clinical, **settings)


def _frames(X: Patients) -> dict[str, pd.DataFrame]:
    if isinstance(X, pd.DataFrame):
        return (
            {view: X[view] for view in X.columns.unique(0)}
            if X.columns.nlevels > 1
            else {"omics": X}
        )
    if isinstance(X, Mapping) and all(isinstance(frame, pd.DataFrame) for frame in X.values()):
        return dict(X)
    raise UserError("X is a data frame or a dictionary of them: features bind by name, not place.")


def _ids(X: Patients) -> pd.Index:
    """Each patient's first id in ``X``."""
    first, *others = (frame.index for frame in _frames(X).values())
    ids = first.append(others)
    return ids[~ids.astype(str).map(patient_key).duplicated()]


def _as_given(table: Any, cohort: Cohort, X: Patients) -> Any:
    """A table in the cohort's order, under the ids and in the order that the caller used."""
    if isinstance(X, Cohort):
        return table.set_axis(cohort.patients)
    ids = _ids(X)
    rows = cohort.patients.map(patient_key).get_indexer(ids.astype(str).map(patient_key))
    return table.iloc[rows[rows >= 0]].set_axis(ids[rows >= 0])
