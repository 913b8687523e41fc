"""Paired differences in C-index between methods that were scored on the same folds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from survproto.errors import UserError
from survproto.evaluation.comparison import Entry, comparable_c_index
from survproto.evaluation.inference.estimates import Estimate
from survproto.runs.reading import Run

MEAN = "Mean"


def paired_difference(pairs: Sequence[tuple[Path, Path]]) -> pd.DataFrame:
    """The first run's mean C-index minus the second's, with a paired 95% interval.

    Args:
        pairs: Two run folders for each cohort.

    Returns:
        ``estimate``, ``low`` and ``high``, indexed by data set, then their average as ``Mean``.

    Raises:
        UserError: If the runs of a pair differ in patients or folds, or any differ in protocol.
    """
    runs = [(Run.load(first), Run.load(second)) for first, second in pairs]
    if len({run.protocol for pair in runs for run in pair}) != 1:
        raise UserError("Give at least one pair of runs, all made under the same protocol.")
    for first, second in runs:
        if first.results["fingerprint"]["folds"] != second.results["fingerprint"]["folds"]:
            raise UserError(
                f"{first.path} and {second.path} cannot be paired: their patients, outcomes or "
                "folds differ."
            )
    differences = [
        comparable_c_index(first.predictions) - comparable_c_index(second.predictions)
        for first, second in runs
    ]
    return pd.DataFrame(
        [cohort.interval() for cohort in (*differences, Estimate.average(differences))],
        index=[*(first.dataset for first, _ in runs), MEAN],
    )


def contrasts(pairs: Sequence[tuple[Entry, Entry]]) -> pd.DataFrame:
    """Test each entry against its reference, on each cohort and on average over several.

    Returns:
        ``method``, ``reference``, ``cohort``, ``n_cohorts``, ``difference``, ``low``, ``high``,
        ``p`` and ``p_holm``. Single cohorts are one family for Holm's correction, means another.
    """
    by_method: dict[tuple[str, str], list[tuple[Entry, Entry]]] = {}
    for entry, reference in pairs:
        by_method.setdefault((entry.method, reference.method), []).append((entry, reference))
    rows = []
    for methods, shared in by_method.items():
        rows += [(*methods, pair[0].cohort, *_contrast([pair])) for pair in shared]
        # Two splits of one data set are not independent, so the mean takes only one of them.
        independent = list({pair[0].runs[0].dataset: pair for pair in shared}.values())
        if len(independent) > 1:
            rows.append((*methods, MEAN, *_contrast(independent)))
    columns = ["method", "reference", "cohort", "n_cohorts", "difference", "low", "high", "p"]
    table = pd.DataFrame(rows, columns=columns).assign(p_holm=np.nan)
    for _, family in table.dropna(subset="p").groupby(table["n_cohorts"] > 1):
        table.loc[family.index, "p_holm"] = multipletests(family["p"], method="holm")[1]
    return table


def _contrast(pairs: Sequence[tuple[Entry, Entry]]) -> tuple[float, ...]:
    difference = Estimate.average([a.concordance - b.concordance for a, b in pairs])
    return len(pairs), *difference.interval(), difference.p
