"""The model folder: arrays in safetensors and the rest in JSON, so that no file holds code."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from survproto.data.assembly.outcomes import outcome_settings
from survproto.data.cohort import Cohort
from survproto.data.ids import patient_key
from survproto.data.recognition import FollowUp
from survproto.errors import UserError
from survproto.models.estimator import Estimator
from survproto.runs.settings import OBSERVERS
from survproto.storage import atomic, read_json, write_json

FORMAT = 2
_ARRAY = "$array"
_DESCRIPTIONS = {"time_column": "time_unit", "event_column": "event_coding"}
# Classes that saved models name by an earlier path.
_MOVED = {"survproto.data.preprocessing.Preprocessing": "survproto.preprocessing.Preprocessing"}


@dataclass(frozen=True)
class Provenance:
    """Where a model came from.

    Attributes:
        experiment: The name of the experiment.
        dataset: The name of the training cohort.
        simulated: Whether that cohort was simulated.
        settings: The ``model`` config that builds the estimator.
        outcome_format: The ``dataset`` settings that said how outcomes are recorded, where any did.
        trained_on: Sorted digests of the training patients' ids, auxiliary ones included.
        inputs: The ``dataset`` settings that chose its views, covariates and patients.
        follow_up: The fields of their ``FollowUp``, by which they are known under other ids.
        adaptations: What was done to the model after training, a sentence for each step.
    """

    experiment: str
    dataset: str
    simulated: bool
    settings: dict[str, Any]
    outcome_format: dict[str, Any]
    trained_on: np.ndarray
    inputs: dict[str, Any]
    follow_up: dict[str, np.ndarray] | None = None
    adaptations: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, config: Mapping[str, Any], cohort: Cohort) -> Self:
        """The provenance of a model that this config built and this cohort trained."""
        parts = (cohort, *cohort.auxiliary)
        ids = [patient for part in parts for patient in part.patients]
        return cls(
            experiment=config["name"],
            dataset=cohort.name,
            simulated=cohort.simulated,
            settings={k: v for k, v in config["model"].items() if k not in OBSERVERS},
            outcome_format=outcome_settings(config["dataset"]),
            trained_on=np.sort(_digests(ids)),
            inputs={key: config["dataset"].get(key) for key in ("views", "covariates", "complete")},
            follow_up=vars(FollowUp.of([part.observed for part in parts])),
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

    def after(self, step: str, learned_from: Iterable[str] = ()) -> Self:
        """The provenance after an adaptation, which may have used some patients' outcomes."""
        known = np.union1d(self.trained_on, _digests(learned_from))
        return replace(self, trained_on=known, adaptations=[*self.adaptations, step])

    def knows(self, cohort: Cohort) -> np.ndarray:
        """Which of these patients the model was trained on, by their ids or else their outcomes."""
        known = np.isin(_digests(cohort.patients), self.trained_on)
        if self.follow_up and cohort.outcome:
            known[~known] = FollowUp(**self.follow_up).recognises(cohort.outcome[~known])
        return known


def save_model(estimator: Estimator, provenance: Provenance, path: Path) -> None:
    """Write a new model folder."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise UserError(f"{path} already exists. Remove it, or save the model elsewhere.")
    arrays: dict[str, np.ndarray] = {}
    content = _split({"provenance": vars(provenance), "state": estimator.state()}, "", arrays)
    weights = safetensors.numpy.save(arrays)
    content = {"format": FORMAT, "per_patient": estimator.per_patient(), **content}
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
        content = _join(content, safetensors.numpy.load(weights))
        provenance, state = content["provenance"], content["state"]
        # Format 1 has no ``inputs``, but its state tells the views and covariates.
        views, covariates = state["preprocessor"]["scalers"], state["preprocessor"]["covariates"]
        provenance.setdefault(
            "inputs", {"views": list(views) or None, "covariates": list(covariates["levels"])}
        )
        return Provenance(**provenance), state
    except (KeyError, TypeError) as error:
        raise UserError(f"{path / 'model.json'} is damaged: {error!r}") from error


def checksum(content: Mapping[str, Any], weights: bytes) -> str:
    """The SHA-256 of the weights and, from format 2 on, of all the rest of ``model.json``."""
    rest = json.dumps({key: value for key, value in content.items() if key != "sha256"})
    return hashlib.sha256(weights + rest.encode() * (content["format"] > 1)).hexdigest()


def _digests(patients: Iterable[str]) -> np.ndarray:
    digests = (hashlib.sha256(patient_key(p).encode()).digest()[:8] for p in patients)
    return np.frombuffer(b"".join(digests), dtype="<i8")


def _split(node: Any, key: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(node, np.ndarray):
        arrays[key] = np.asarray(node, order="C")
        return {_ARRAY: key}
    if isinstance(node, Mapping):
        return {name: _split(child, f"{key}/{name}", arrays) for name, child in node.items()}
    return node


def _join(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(node, dict):
        return node
    if isinstance(node.get(_ARRAY), str):
        return arrays[node[_ARRAY]].copy()
    if node.get("_target_") in _MOVED:
        node = node | {"_target_": _MOVED[node["_target_"]]}
    return {name: _join(child, arrays) for name, child in node.items()}
