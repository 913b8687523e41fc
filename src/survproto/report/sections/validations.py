"""Several external validations of one model: a forest plot and a pooled estimate."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from survproto.evaluation.comparison import Entry, RunGroup
from survproto.evaluation.inference.estimates import Estimate
from survproto.evaluation.inference.hazards import log_ratio_per_sd
from survproto.evaluation.inference.meta_analysis import pool
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import BLUE, RED
from survproto.report.plotting.figures import Row, forest
from survproto.report.text import count, interval, p_value

POOLED = "Pooled"
_COMMON = ["common_effect", "common_low", "common_high"]
_MOST_SHARED = 0.05  # Studies that number their patients alike can match in a few rows by chance.


class _Measure(NamedTuple):
    """What is pooled: ``estimate`` is on a scale without bounds, and ``back`` leaves that scale."""

    title: str
    estimate: Callable[[Entry], Estimate]
    back: Callable[..., np.ndarray]
    spec: str


_MEASURES = {
    "c_index": _Measure("C-index", lambda entry: entry.concordance.logit(), special.expit, ".3f"),
    "hazard_ratio": _Measure(
        "Hazard ratio per SD", lambda entry: log_ratio_per_sd(entry.predictions), np.exp, ".2f"
    ),
}


def pooled_validations(group: RunGroup) -> Iterator[Block]:
    """For each measure, a forest plot of every model that was validated on several cohorts."""
    models = _independent_validations(group)
    for method, entries in models.items():
        for entry in group.entries:
            if entry.method == method and entry not in entries:
                yield f"{entry.cohort} is not pooled, since a larger cohort has the same patients."
    for name, measure in _MEASURES.items():
        if not (tables := _pooled_tables(models, measure)):
            continue
        rows = []
        for method, table in tables.items():
            yield _sentence(method, table, measure)
            for row in table.itertuples():
                value = row.estimate, row.low, row.high
                texts = [f"{row.patients:,} / {row.events:,}", interval(*value, measure.spec)]
                texts.append(f"{row.weight:.0%}")
                label, shade = row.dataset, BLUE
                if row.Index == len(table) - 1:
                    label, shade = f"{POOLED} (I² = {row.i_squared:.0%})", RED
                rows.append(Row(method, label, *value, texts, shade))
        headings = ["Patients / events", "Estimate (95% CI)", "Weight"]
        null, is_ratio = float(measure.back(0)), measure.back is np.exp
        yield PlotBlock(
            f"pooled_{name}",
            f"{measure.title} of the model's risk in each cohort, and the random-effects mean "
            f"on the {'log' if is_ratio else 'logit'} scale (Paule–Mandel variance, Hartung–Knapp "
            "interval). I² is the share of the cohorts' spread that chance does not explain.",
            forest(rows, measure.title, headings, null, log=is_ratio),
        )
        everything = pd.concat(tables, names=["method"]).reset_index("method")
        yield TableBlock(f"pooled_{name}", "The values in the forest plot.", everything)


def pooled_c_indices(group: RunGroup) -> dict[str, str]:
    """The pooled C-index with its interval, as text, of each model that has one."""
    tables = _pooled_tables(_independent_validations(group), _MEASURES["c_index"])
    return {m: interval(*t.iloc[-1][["estimate", "low", "high"]]) for m, t in tables.items()}


def _independent_validations(group: RunGroup) -> dict[str, list[Entry]]:
    """Each model's validations, without those whose patients a larger validation has too."""
    models: dict[str, list[Entry]] = {}
    seen: dict[str, set[tuple[str, float]]] = {}
    entries = group.entries if group.protocol == "external" else []
    for entry in sorted(entries, key=lambda entry: -len(entry.predictions)):
        patients = set(zip(entry.predictions["patient"], entry.predictions["time"], strict=True))
        counted = seen.setdefault(entry.method, set())
        if len(patients & counted) <= _MOST_SHARED * len(patients):
            counted.update(patients)
            models.setdefault(entry.method, []).append(entry)
    return {entry.method: sorted(models[entry.method], key=entries.index) for entry in entries}


def _pooled_tables(models: dict[str, list[Entry]], measure: _Measure) -> dict[str, pd.DataFrame]:
    """For each model with two or more estimates, a row for each cohort and then the pooled one."""
    tables = {}
    for method, entries in models.items():
        studies = {e: found for e in entries if (found := measure.estimate(e)).variance > 0}
        if len(studies) > 1:
            tables[method] = _pooled_table(list(studies), list(studies.values()), measure)
    return tables


def _pooled_table(
    entries: Sequence[Entry], estimates: Sequence[Estimate], measure: _Measure
) -> pd.DataFrame:
    pooled = pool(estimates)
    sizes = np.array([(len(e.predictions), e.predictions["event"].sum()) for e in entries])
    table = pd.DataFrame({"dataset": [*(entry.cohort for entry in entries), POOLED]})
    table[["patients", "events"]] = np.vstack([sizes, sizes.sum(axis=0)])
    limits = [estimate.interval() for estimate in (*estimates, pooled.mean)]
    table[["estimate", "low", "high"]] = measure.back(np.array(limits))
    table["weight"] = [*pooled.weights, 1]
    last = pooled.mean.p, pooled.tau, pooled.i_squared, pooled.heterogeneity_p
    table.loc[len(entries), ["p", "tau", "i_squared", "heterogeneity_p"]] = last
    table.loc[len(entries), _COMMON] = measure.back(pooled.common.interval())
    return table


def _sentence(method: str, table: pd.DataFrame, measure: _Measure) -> str:
    row, name = table.iloc[-1], measure.title.replace("Hazard", "hazard")
    common, low, high = row[_COMMON]
    return (
        f"Over {count(len(table) - 1, 'cohort')}, the pooled {name} of {method} is "
        f"{interval(row['estimate'], row['low'], row['high'], measure.spec)}. The heterogeneity is "
        f"I² = {row['i_squared']:.0%} (τ = {row['tau']:.2f}, "
        f"{p_value(row['heterogeneity_p'], 'p')}). If all cohorts had one true value, it would "
        f"be {interval(common, low, high, measure.spec)}."
    )
