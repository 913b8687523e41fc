"""The sentences that open a run's page: what the omics add, and how well the model ranks."""

from collections.abc import Iterator, Mapping
from typing import Any

from survproto.evaluation.inference.summary import Inference
from survproto.report.endpoint import SURVIVAL, endpoint
from survproto.report.text import count, number, p_value
from survproto.runs.reading import Run
from survproto.runs.schema import metric_label

# Each holds the words for an interval above the null value, around it and below it.
_BEATS = ("beats", "does not clearly beat", "does worse than")
_ADDS = ("improve on", "do not clearly improve on", "worsen")


def finding(run: Run, inference: Inference) -> str:
    """Say what the run shows. The omics get credit only for what the clinical data cannot do."""
    return " ".join(_sentences(run, inference))


def _sentences(run: Run, inference: Inference) -> Iterator[str]:
    name = "c_index_within" if "c_index_within" in inference else "c_index"
    score, gain = inference[name], inference.get("added_value")
    if score["estimate"] is None:
        yield "The model cannot be judged: no two test patients have a known order of events."
        return
    figure = f"{metric_label(name)} {_with_interval(score)}"
    if "optimistic" in run.labels:
        yield f"This optimistic run cannot show that the model beats anything ({figure})."
        return
    kind = "new" if run.protocol == "external" else "held-out"
    kind += " simulated" if "simulated" in run.labels else ""
    opening = f"On {count(run.predictions['patient'].nunique(), f'{kind} patient')},"
    against_chance = f"{_judge(score, 0.5, _BEATS)} chance ({figure})"
    if _is_clinical_only(run):
        yield f"{opening} this model of the clinical data alone {against_chance}."
    elif gain:
        # Only a model's own twin differs from it in nothing but the omics.
        if run.uses_covariates and "omics_score" in inference and gain["p"] is not None:
            claim = f"the omics {_judge(gain, 0, _ADDS)} the same model of the clinical data alone"
        else:
            claim = f"the model {_judge(gain, 0, _BEATS)} a model of the clinical data alone"
        yield f"{opening} {claim} (change in C-index {_with_interval(gain, '+.3f')})."
        if run.uses_covariates:
            yield f"With omics and clinical data together, the model scores {figure}."
        else:
            yield f"The model reads only omics, and {against_chance}."
        yield f"The clinical data alone score {number(score['estimate'] - gain['estimate'])}."
    elif run.uses_covariates:
        yield (
            f"{opening} the model scores {figure}. It also reads clinical data, and this run has "
            "no clinical-only model to compare it with, so it does not show that the omics add "
            "anything."
        )
    else:
        yield f"{opening} the model {against_chance}."
        yield "There is no clinical-only model to compare it with."
    omics = inference.get("omics_score")
    if omics and omics["hazard_ratio"] is not None:
        yield (
            f"{'Adjusted for the clinical model, the' if omics['adjusted'] else 'The'} omics "
            "score's hazard ratio per standard deviation is "
            f"{_with_interval(omics, '.2f', 'hazard_ratio', brackets=True)}."
        )
    sites = inference.get("c_index_within_sites")
    if sites and sites["estimate"] is not None:
        value = _with_interval(sites, brackets=True)
        yield f"Among patients of the same hospital, the model's C-index is {value}."
    if (outcome := endpoint(run)) != SURVIVAL:
        yield f"The endpoint is {outcome}."


def _is_clinical_only(run: Run) -> bool:
    model = run.config.get("model")
    target = model.get("_target_", "") if isinstance(model, Mapping) else ""
    return target.endswith(".ClinicalCox") or (not target and run.name == "clinical")


def _with_interval(
    entry: Mapping[str, Any], spec: str = ".3f", key: str = "estimate", brackets: bool = False
) -> str:
    """``0.612, 95% CI 0.571 to 0.655``, followed by the p-value if the entry has one."""
    estimate = number(entry[key], spec)
    if entry["low"] is None:
        return estimate
    details = f"95% CI {number(entry['low'], spec)} to {number(entry['high'], spec)}"
    if entry.get("p") is not None:
        details += f", {p_value(entry['p'], 'p')}"
    return f"{estimate} ({details})" if brackets else f"{estimate}, {details}"


def _judge(entry: Mapping[str, Any], null: float, words: tuple[str, str, str]) -> str:
    if entry["low"] is None:
        return "has too few events to be compared with"
    if entry["low"] == entry["high"] == null:
        return "only equals"
    return words[0 if entry["low"] > null else 2 if entry["high"] < null else 1]
