"""Training and scoring one fold at a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from survproto.concordance import harrell_c
from survproto.data.cohort import STANDARD_COVARIATES, Cohort
from survproto.data.folds import Fold, make_folds
from survproto.data.sites import groups
from survproto.errors import UserError
from survproto.evaluation.metrics import Scores
from survproto.evaluation.predictions import prediction_tables, score_table
from survproto.evaluation.results import FoldResult
from survproto.models.estimator import Estimator
from survproto.models.ridge import ClinicalCox
from survproto.runs.schema import FOLD_FACTS


@dataclass(frozen=True)
class CrossValidation:
    """How to split a cohort, and what a model may see.

    Attributes:
        protocol: ``heldout``, or ``paper``, which lets the test fold choose the epoch.
        folds: The number of test folds in each repeat.
        repeats: How often the cohort is split anew.
        inner_folds: The number of folds inside each training set, to choose among settings.
        seed: The seed of the splits.
        fixed: Whether a cohort's own folds, if it has any, take the place of ``folds``.
        groups: A clinical column, or ``site``. Patients who share its value stay in one fold.
    """

    protocol: str = "heldout"
    folds: int = 5
    repeats: int = 1
    inner_folds: int | None = None
    seed: int = 0
    fixed: bool = True
    groups: str | None = None

    def __post_init__(self) -> None:
        if self.protocol not in {"heldout", "paper"}:
            raise UserError(f"protocol is heldout or paper, not {self.protocol!r}.")
        least = {"folds": 2, "repeats": 1, "seed": 0} | (
            {"inner_folds": 2} if self.inner_folds else {}
        )
        for name, bound in least.items():
            if getattr(self, name) < bound:
                raise UserError(f"cv.{name} is at least {bound}, not {getattr(self, name)}.")
        if self.inner_folds and self.protocol == "paper":
            raise UserError(
                "cv.inner_folds cannot be used with protocol=paper, in which the test fold tunes."
            )

    def split(self, cohort: Cohort, twins: np.ndarray) -> list[Fold]:
        """The folds of every repeat, for a cohort with these ``find_twins``."""
        together = groups(cohort, self.groups) if self.groups else None
        return make_folds(cohort, self.folds, self.repeats, self.seed, self.fixed, together, twins)

    def run(
        self,
        estimator: Estimator,
        cohort: Cohort,
        fold: Fold,
        explain: bool,
        findings: Callable[[Estimator], dict[str, pd.DataFrame]] | None = None,
    ) -> FoldResult:
        """Train without the fold and score it.

        ``explain`` adds attributions and codes, and ``findings`` its tables of the fitted model.
        """
        started = time.perf_counter()
        train, test = cohort[fold.train], cohort[fold.test & fold.counted]
        seed = int(
            np.random.SeedSequence([estimator.seed, fold.repeat, fold.fold]).generate_state(1)[0]
        )
        if self.protocol == "paper":
            model = replace(estimator, seed=seed, calibration_folds=0).fit(train, validation=test)
        else:
            n_inner = self.inner_folds or estimator.calibration_folds
            model = replace(estimator, seed=seed, calibration_folds=n_inner).fit(train)

        tables = prediction_tables(model, cohort, cohort.observed.time.max(), fold.test)
        predictions = tables["predictions"]
        if not model.clinical and (baseline := _standard_clinical_model(train)):
            predictions["clinical_risk"] = baseline.predict(_with_standard(cohort[fold.test]))
        if not fold.counted.all():
            predictions["validated"] = fold.counted[fold.test]
        scores = score_table(model, predictions[fold.counted[fold.test]], test, train.observed)
        tables["history"] = model.log.history
        tables |= model.held_out_tables(test.blinded()) | (findings(model) if findings else {})
        if explain and fold.repeat == 0:
            tables |= _explanations(model, train, test)
        facts = {
            "seed": seed,
            "n_train": len(train),
            **dict.fromkeys(FOLD_FACTS),
            **model.log.facts,
            "inner_c_index": _inner_c_index(model, train) if self.inner_folds else None,
            "seconds": time.perf_counter() - started,
        }
        return FoldResult.of(fold.repeat, fold.fold, test, tables, scores, facts)


def _standard_clinical_model(train: Cohort) -> Estimator | None:
    """What a model without covariates is compared with: one of age, sex, stage and grade."""
    train = _with_standard(train)
    return None if train.covariates.columns.empty else ClinicalCox(calibration_folds=0).fit(train)


def _with_standard(cohort: Cohort) -> Cohort:
    taken = {name.casefold() for name in cohort.covariates}
    standard = cohort.annotations.filter([c for c in STANDARD_COVARIATES if c not in taken])
    return replace(cohort, covariates=cohort.covariates.assign(**standard))


def _inner_c_index(model: Estimator, train: Cohort) -> float | None:
    if model.log.held_out is None:
        raise UserError(
            f"{len(train)} training patients with {train.observed.event.sum()} events "
            "are too few for that many cv.inner_folds."
        )
    scores = Scores(horizon=0)
    for fold, rows in model.log.held_out.groupby("fold"):
        outcome = train.observed[rows.index.to_numpy()]
        scores.add(
            str(fold), partial(harrell_c, rows.score.to_numpy(), outcome.time, outcome.event)
        )
    defined = [value for value in scores.values.values() if value is not None]
    return float(np.mean(defined)) if defined else None


def _explanations(model: Estimator, train: Cohort, test: Cohort) -> dict[str, pd.DataFrame]:
    from survproto.evaluation.attribution import attribute

    tables = {"attributions": attribute(model, train, test)} if model.differentiable else {}
    if (codes := model.embed(test)) is not None:
        tables["codes"] = pd.concat([pd.Series(test.patients, name="patient"), codes], axis=1)
    return tables
