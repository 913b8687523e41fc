"""The report that compares many runs."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from survproto.errors import UserError
from survproto.evaluation.comparison import PROPOSED, Entry, RunGroup, organise
from survproto.evaluation.inference.estimates import Interval
from survproto.evaluation.paired import MEAN, contrasts
from survproto.report.document import WARNINGS, Block, PlotBlock, Section, TableBlock, publish
from survproto.report.endpoint import endpoint
from survproto.report.plotting.figures import RISK_COLOURS, Curves, Row, forest, survival_curves
from survproto.report.sections import sweeps
from survproto.report.sections.prognosis import CURVES, risk_curves, summarise
from survproto.report.sections.validations import POOLED, pooled_c_indices, pooled_validations
from survproto.report.text import count, interval, number, p_value, spread
from survproto.runs.reading import Run, find_runs, has_risk_groups, once_each
from survproto.runs.schema import METRICS, SUMMARY

log = logging.getLogger(__name__)
_PROTOCOLS = {"heldout": "Held out", "paper": "Papers' protocol", "external": "External"}
_MOST_PANELS = 24
_MOST_SPREADS = 4  # With more data sets than this, mean ± sd would not fit a terminal.


def write_comparison(runs: Path, out: Path, reference: str | None = None) -> pd.DataFrame:
    """Compare the finished runs below a folder, and write the page, tables and figures to ``out``.

    Args:
        runs: A folder with run folders at any depth.
        out: Where ``report.html``, ``tables/`` and ``figures/`` go.
        reference: The experiment that the others are tested against. By default the first row:
            ``survproto``, ``pclsurv`` or ``slcgf`` if there is one.

    Returns:
        The C-index by protocol, method and data set, as text.
    """
    found, unusable = find_runs(runs)
    if not found:
        reasons = "".join(f"\n  {path}: {why}" for path, why in list(unusable.items())[:5])
        raise UserError(f"There is no finished run below {runs}.{reasons}")
    if (out / SUMMARY).exists():
        raise UserError(f"{out} holds a run, whose report would be lost. Name another folder.")
    names = sorted({run.name for run in found})
    if reference is not None and reference not in names:
        raise UserError(f"No run is named {reference}. The names are: {', '.join(names)}.")
    studies = organise(found)
    for study in studies:
        same = "model and patients" if study.protocol == "external" else "settings and seed"
        for path, kept in study.duplicates.items():
            unusable[path] = f"it has the {same} of {kept.relative_to(runs)}"
    for path, why in unusable.items():
        log.warning("Left out %s (%s)", path, why)
    used = [run for run in found if run.path not in unusable]
    summary = (
        f"{count(len(used), 'finished run')} of {count(len(names), 'experiment')} on "
        f"{count(len({run.dataset for run in used}), 'data set')}."
    )
    if unusable:
        summary += f" The section Runs lists the {count(len(unusable), 'folder')} left out."
    sections = [section for study in studies for section in _sections(study, reference)]
    sections.append(Section("Runs", _runs(used, unusable, runs)))
    publish(out, "Comparison of runs", summary, sections, latex=True)
    return _summary(studies)


def _sections(study: RunGroup, reference: str | None) -> Iterator[Section]:
    # The settings of an untuned sweep enter no test, since a test would pick a winner among them.
    entries = [entry for entry in study.entries if not entry.setting]
    names = {entry.name for entry in study.entries}
    parents = {
        name: max((other for other in names if name.startswith(f"{other}_")), key=len, default="")
        for name in names
    }
    methods = [entry for entry in entries if not parents[entry.name] or entry.name == reference]
    base = next((e for e in methods if e.name == reference), methods[0] if methods else None)
    rivals = [
        (entry, other)
        for other in methods
        for entry in methods
        if base and other.method == base.method != entry.method
    ]
    ablations = [
        (entry, other)
        for entry in entries
        for other in entries
        if other.name == parents[entry.name]
        and (entry.inputs == other.inputs or _same_inputs(entry, other))
    ]
    parts = {
        "pooled validations": pooled_validations(study),
        "scores": _scores(study),
        "paired differences": _paired("differences", rivals),
        "ablations": _paired("ablations", ablations),
        "sweeps": sweeps.sweeps(study),
        "risk groups": _risk_groups(entries, base),
    }
    prefix = "".join(f"{word}_" for word in (study.protocol, *study.labels))
    for title, blocks in parts.items():
        yield Section(f"{_title(study)}: {title}", blocks, study.labels, prefix)


def _same_inputs(entry: Entry, other: Entry) -> bool:
    first, second = (e.runs[0].config.get("dataset") or {} for e in (entry, other))
    return all(first.get(key) == second.get(key) for key in ("views", "covariates"))


def _title(study: RunGroup) -> str:
    name = _PROTOCOLS.get(study.protocol, study.protocol)
    return f"{name} ({', '.join(study.labels)})" if study.labels else name


def _scores(study: RunGroup) -> Iterator[Block]:
    yield from (WARNINGS[label] for label in study.labels)
    cohorts = {entry.cohort: entry.runs[0].dataset for entry in study.entries}
    if split := sorted({dataset for cohort, dataset in cohorts.items() if cohort != dataset}):
        yield (
            f"The runs on {', '.join(split)} differ in patients, outcomes or folds. Each split has "
            "its own column, and runs in different columns are never paired."
        )
    for metric, title in METRICS.items():
        scores = {entry: v for entry in study.entries if (v := entry.scores(metric)).count()}
        rows = [
            (entry.method, entry.cohort, values.mean(), values.std(), values.count(), _seeds(entry))
            for entry, values in scores.items()
        ]
        if rows:
            data = pd.DataFrame(rows, columns=["method", "dataset", "mean", "sd", "folds", "seeds"])
            how = "mean ± sd over folds, each fold averaged over its seeds"
            caption = f"{title}: {'on the new patients' if study.protocol == 'external' else how}."
            yield TableBlock(metric, caption, data, _grid(scores, with_spread=True))


def _seeds(entry: Entry) -> int:
    return min(len(runs) for runs in entry.sources.values())


def _grid(scores: dict[Entry, pd.Series], with_spread: bool) -> pd.DataFrame:
    """Methods by data sets, with the mean of each row that has them all."""
    cohorts = sorted({entry.cohort for entry in scores})
    by_method: dict[str, dict[str, pd.Series]] = {}
    for entry, values in scores.items():
        by_method.setdefault(entry.method, {})[entry.cohort] = values
    rows = []
    for method, cells in by_method.items():
        texts = {c: spread(v) if with_spread else number(v.mean()) for c, v in cells.items()}
        means = pd.Series({c: v.mean() for c, v in cells.items()}).reindex(cohorts)
        rows.append(
            [method, *(texts.get(c, "") for c in cohorts), number(means.mean(skipna=False))]
        )
    table = pd.DataFrame(rows, columns=["Method", *cohorts, MEAN])
    has_means = len(cohorts) > 1 and any(len(row) == len(cohorts) for row in by_method.values())
    return table if has_means else table.iloc[:, :-1]


def _paired(name: str, candidates: Sequence[tuple[Entry, Entry]]) -> Iterator[Block]:
    pairs = [(entry, other) for entry, other in candidates if entry.cohort == other.cohort]
    unpaired = {(a.method, b.method) for a, b in candidates}
    for method, other in sorted(unpaired - {(a.method, b.method) for a, b in pairs}):
        yield f"{method} is not paired with {other}: they share no set of patients and folds."
    if not pairs:
        return
    table = contrasts(pairs)
    values = table[["difference", "low", "high"]].to_numpy()
    shown = table[["method", "reference"]].rename(columns=str.capitalize)
    shown["Data set"] = table["cohort"].mask(
        table["n_cohorts"] > 1, f"{MEAN} of " + table["n_cohorts"].astype(str)
    )
    shown["Difference (95% CI)"] = [interval(d, low, high, "+.3f") for d, low, high in values]
    shown["p"], shown["p, Holm"] = table["p"].map(p_value), table["p_holm"].map(p_value)
    # The last row of each pair of methods is its mean, or its only data set.
    last = table.drop_duplicates(["method", "reference"], keep="last")
    rows = []
    for index, row in last.sort_values("reference", kind="stable").iterrows():
        label = row["method"]
        if table["cohort"].nunique() > 1:
            label += f", {shown['Data set'][index].replace(MEAN, MEAN.lower())}"
        value = Interval(row["difference"], row["low"], row["high"])
        texts = [interval(*value, "+.3f"), p_value(row["p_holm"])]
        rows.append(Row(f"Against {row['reference']}", label, *value, texts))
    yield PlotBlock(
        name,
        "The C-index of each method minus that of its reference, on the same test patients. Each "
        "95% interval holds for its own row, without a correction for the number of rows.",
        forest(rows, "Difference in C-index", ["Difference (95% CI)", "p, Holm"], 0),
    )
    yield TableBlock(
        name,
        "Paired differences in C-index. p is below 0.05 exactly when the interval excludes 0. "
        "Holm's correction treats the single data sets as one family and the means as another.",
        table,
        shown,
    )


def _risk_groups(entries: Sequence[Entry], base: Entry | None) -> Iterator[Block]:
    panels: dict[str, list[Curves]] = {}
    tables = {}
    for entry in entries:
        if not has_risk_groups(patients := once_each(entry.predictions)):
            continue
        panel = risk_curves(entry.cohort, patients, endpoint(entry.runs[0]))
        tables[entry.method, entry.cohort] = summarise(panel)
        if len(entries) <= _MOST_PANELS or entry.name in (*PROPOSED, base and base.name):
            panels.setdefault(entry.method, []).append(panel)
    if not tables:
        return
    if len({entry.cohort for entry in entries}) == 1:
        panels = {entries[0].cohort: [c._replace(title=m) for m, (c,) in panels.items()]}
    which = "" if entries[0].runs[0].protocol == "external" else " of the first repeat and seed"
    yield f"The risk groups{which} are split at each model's own cut-off. {CURVES}"
    for index, (name, curves) in enumerate(panels.items(), 1):
        figure = survival_curves(curves, RISK_COLOURS, same_axis=False, note=name)
        yield PlotBlock(
            f"risk_groups_{index}", f"Kaplan–Meier curves by risk group: {name}.", figure
        )
    table = pd.concat(tables, names=["method", "dataset"]).reset_index(["method", "dataset"])
    yield TableBlock("risk_groups", "Every method's risk groups and log-rank test.", table)


def _runs(runs: Sequence[Run], unusable: dict[Path, str], root: Path) -> Iterator[Block]:
    if unusable:
        rows = [(str(path.relative_to(root)), why) for path, why in unusable.items()]
        table = pd.DataFrame(rows, columns=["folder", "reason"])
        yield TableBlock(
            "left_out", "Run folders left out.", table, table.rename(columns=str.capitalize)
        )
    table = pd.DataFrame(
        {
            "folder": str(run.path.relative_to(root)),
            "experiment": run.name,
            "dataset": run.dataset,
            "protocol": ", ".join((run.protocol, *run.labels)),
            "seed": str(run.config.get("seed", "")),
            "folds": run.results["fingerprint"]["folds"][:6],
        }
        for run in runs
    )
    caption = "These runs were compared. Runs with the same code under Folds can be paired."
    yield TableBlock("runs", caption, table, table.rename(columns=str.capitalize))


def _summary(studies: Sequence[RunGroup]) -> pd.DataFrame:
    cohorts = sorted({entry.cohort for study in studies for entry in study.entries})
    grids = {
        _title(study): _grid(
            {entry: entry.scores("c_index") for entry in study.entries},
            with_spread=len(cohorts) <= _MOST_SPREADS,
        )
        for study in studies
    }
    for study, grid in zip(studies, grids.values(), strict=True):
        if pooled := pooled_c_indices(study):
            grid[POOLED] = grid["Method"].map(pooled)
    table = pd.concat(grids, names=["Protocol"]).reset_index("Protocol").reset_index(drop=True)
    return table.filter(["Protocol", "Method", *cohorts, MEAN, POOLED]).fillna("")
