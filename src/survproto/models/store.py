"""The model folder: arrays in safetensors and the rest in JSON, so that no file holds code."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from survproto.data.assembly.outcomes.endpoints import outcome_settings
from survproto.data.cohort import Cohort
from survproto.data.recognition import KnownPatients
from survproto.errors import UserError
from survproto.models.estimator import Estimator
from survproto.priors.overlap import echoed_cancers
from survproto.priors.prior import SHIPPED, Prior
from survproto.runs.settings import OBSERVERS
from survproto.storage import atomic, join_arrays, read_json, split_arrays, write_json

FORMAT = 2
SEEN_BY_PRIOR = (
    "its prior has seen these patients. To validate on them, train with their cancer left out, as "
    "in prior_without=[kirp], or with prior=null"
)
_DESCRIPTIONS = {"time_column": "time_unit", "event_column": "event_coding"}


@dataclass(frozen=True)
class Provenance:
    """Where a model came from.

    Attributes:
        experiment: The name of the experiment.
        dataset: The name of the training cohort.
        simulated: Whether that cohort was simulated.
        settings: The ``model`` config that builds the estimator.
        outcome_format: The ``dataset`` settings that said how outcomes are recorded, where any did.
        patients: The training patients, auxiliary ones included.
        inputs: The ``dataset`` settings that chose its views, covariates and patients.
        prior_patients: The patients of the cancers in its prior, if it has one.
        shipped_cancers: The names of those cancers, if the prior is the shipped one.
        adaptations: What was done to the model after training, a sentence for each step.
    """

    experiment: str
    dataset: str
    simulated: bool
    settings: dict[str, Any]
    outcome_format: dict[str, Any]
    patients: KnownPatients
    inputs: dict[str, Any]
    prior_patients: KnownPatients | None = None
    shipped_cancers: list[str] = field(default_factory=list)
    adaptations: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, config: Mapping[str, Any], cohort: Cohort, prior: Prior | None = None) -> Self:
        """The provenance of a model that this config built and this cohort trained."""
        return cls(
            experiment=config["name"],
            dataset=cohort.name,
            simulated=cohort.simulated,
            settings={k: v for k, v in config["model"].items() if k not in OBSERVERS},
            outcome_format=outcome_settings(config["dataset"]),
            patients=KnownPatients.of([cohort, *cohort.auxiliary]),
            inputs={key: config["dataset"].get(key) for key in ("views", "covariates", "complete")},
            prior_patients=prior.patients if prior else None,
            shipped_cancers=list(
                prior.cancers if prior and config["model"]["prior"] == SHIPPED else ()
            ),
        )

    def complete(self, dataset: Mapping[str, Any]) -> dict[str, Any]:
        """Fill a ``dataset`` config's gaps with how the training outcomes were recorded.

        A unit or a coding describes its column, so it does not carry over to another column.
        """
        given, saved = outcome_settings(dataset), dict(self.outcome_format)
        for column, description in _DESCRIPTIONS.items():
            if column in given and saved.get(column, given[column]) != given[column]:
                saved.pop(description, None)
        if given.keys() & _DESCRIPTIONS.keys():
            saved = {key: value for key, value in saved.items() if key not in _DESCRIPTIONS}
        return {**dataset, **{key: saved[key] for key in saved.keys() & dataset.keys()}, **given}

    def after(self, step: str, learned_from: Cohort | None = None) -> Self:
        """The provenance after an adaptation, which may have used some patients' outcomes."""
        patients = self.patients
        if learned_from is not None:
            patients = KnownPatients.union([patients, KnownPatients.of([learned_from])])
        return replace(self, patients=patients, adaptations=[*self.adaptations, step])

    def knows(self, cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
        """Which of these patients the model has learned from, and which its prior has.

        A score vector shows that a cohort has a cancer's patients, but not which ones they are, so
        then the prior is taken to know them all.
        """
        groups = [self.patients, self.prior_patients or KnownPatients.union([])]
        own, by_prior = KnownPatients.each_knows(groups, cohort)
        cancers = Prior.load(SHIPPED).cancers if self.shipped_cancers else {}
        used = {name: cancer for name, cancer in cancers.items() if name in self.shipped_cancers}
        return own, by_prior | bool(echoed_cancers(used, cohort[~own & ~by_prior]))


def save_model(estimator: Estimator, provenance: Provenance, path: Path) -> None:
    """Write a new model folder."""
    _write(provenance, estimator.state(), estimator.per_patient(), path)


def copy_model(source: Path, path: Path, **changes: Any) -> None:
    """Write a new model folder from another, with some entries of its state replaced."""
    provenance, state = read_model(source)
    _write(provenance, state | changes, read_json(source / "model.json")["per_patient"], path)


def _write(provenance: Provenance, state: dict[str, Any], per_patient: list, path: Path) -> None:
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise UserError(f"{path} already exists. Remove it, or save the model elsewhere.")
    content, arrays = split_arrays({"provenance": asdict(provenance), "state": state})
    weights = safetensors.numpy.save(arrays)
    content = {"format": FORMAT, "per_patient": per_patient, **content}
    with atomic(path) as folder:
        write_json({"sha256": checksum(content, weights), **content}, folder / "model.json")
        (folder / "weights.safetensors").write_bytes(weights)


def read_model(path: Path) -> tuple[Provenance, dict[str, Any]]:
    """A model folder's provenance and its estimator's state. Nothing is built or imported."""
    if not (path / "model.json").is_file():
        hint = f" Did you mean {path / 'model'}?" if (path / "model").is_dir() else ""
        raise UserError(f"{path} is not a saved model: it has no model.json.{hint}")
    content = read_json(path / "model.json")
    try:
        if content["format"] > FORMAT:
            raise UserError(
                f"{path} is a model of format {content['format']}, and this survproto reads "
                f"up to format {FORMAT}. Upgrade survproto."
            )
        weights = (path / "weights.safetensors").read_bytes()
        if checksum(content, weights) != content["sha256"]:
            raise UserError(f"A file in {path} is damaged: it was cut short or altered.")
        content = join_arrays(content, safetensors.numpy.load(weights))
        if content["format"] == 1:
            _migrate(content)
        fields = content["provenance"]
        for key in ("patients", "prior_patients"):
            fields[key] = fields.get(key) and KnownPatients.from_state(fields[key])
        return Provenance(**fields), content["state"]
    except (KeyError, TypeError) as error:
        raise UserError(f"{path / 'model.json'} is damaged: {error!r}") from error


def checksum(content: Mapping[str, Any], weights: bytes) -> str:
    """The SHA-256 of the weights and, from format 2 on, of all the rest of ``model.json``."""
    rest = json.dumps({key: value for key, value in content.items() if key != "sha256"})
    return hashlib.sha256(weights + rest.encode() * (content["format"] > 1)).hexdigest()


def _migrate(content: dict[str, Any]) -> None:
    """Bring the provenance of format 1 up to date. The preprocessing migrates its own state."""
    provenance, fitted = content["provenance"], content["state"]["preprocessor"]
    provenance["patients"] = {"digests": provenance.pop("trained_on"), "follow_ups": {}}
    views, covariates = list(fitted["scalers"]), list(fitted["covariates"]["levels"])
    provenance["inputs"] = {"views": views or None, "covariates": covariates}
    preprocessing = provenance["settings"].get("preprocessing", {})
    if preprocessing.get("_target_") == "survproto.data.preprocessing.Preprocessing":
        preprocessing["_target_"] = "survproto.preprocessing.Preprocessing"
