"""What the risk groups say about survival: alone, beside clinical factors, and by treatment."""

from collections.abc import Generator, Iterator, Sequence

import pandas as pd

from survproto.data.cohort import DAYS_PER_YEAR
from survproto.errors import UndefinedMetricError
from survproto.evaluation.factors import Factor
from survproto.evaluation.survival_analysis import cox, kaplan_meier, log_rank
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import BLUE, COLOURS, GREY, RED
from survproto.report.plotting.figures import (
    RISK_COLOURS,
    Curves,
    Row,
    forest,
    risk_groups,
    survival_curves,
)
from survproto.report.text import interval, number, p_value

CURVES = (
    "Bands are pointwise 95% intervals and ticks are censored patients. The axis ends where 2% of "
    "patients remain; the test uses all follow-up."
)
_RISK = "High vs low risk"


def groups(patients: pd.DataFrame) -> Iterator[Block]:
    """Kaplan–Meier curves of the two risk groups."""
    if patients.empty:
        raise UndefinedMetricError("there are no patients with an outcome")
    names = risk_groups(patients)
    if names.nunique() < 2:
        yield "All patients fall in one risk group, so there is no other to compare it with."
    elif not patients["event"].any():
        yield "There are no events, so the groups cannot be compared."
    if "stratum" in patients:
        yield "Log-rank tests and Cox models compare patients within their own cohort only."
    yield PlotBlock(
        "risk_groups",
        f"Survival by risk group, split at the median risk of the training patients. {CURVES}",
        survival_curves([Curves("", patients, names)], RISK_COLOURS),
    )
    table = summarise(patients, names)
    caption = "The two groups. A median is missing where the curve stays above one half."
    yield TableBlock("risk_groups", caption, table, _show_summary(table))


def cox_models(
    patients: pd.DataFrame,
    annotations: pd.DataFrame,
    factors: Sequence[Factor],
    uses_covariates: bool,
) -> Iterator[Block]:
    """The risk group and each clinical factor in a Cox model of its own, then all in one."""
    if uses_covariates:
        yield (
            "This model's risk already draws on clinical columns, so an adjusted hazard ratio "
            "above 1 does not show that the omics add anything."
        )
    risk = Factor("risk_group", _RISK, exposed=["high"], reference=["low"])
    fits, usable = [], []
    for factor, source in [(risk, patients), *((factor, annotations) for factor in factors)]:
        try:
            terms = factor.terms(source)
            fits.append(cox(patients, terms).assign(model="Univariate"))
            usable.append(terms)
        except UndefinedMetricError as error:
            yield f"“{factor.label}” is left out: {error}."
    if len(usable) > 1:
        try:
            fits.append(cox(patients, pd.concat(usable, axis=1)).assign(model="Multivariate"))
        except UndefinedMetricError as error:
            yield f"The multivariate model is left out: {error}."
    if not fits:
        return
    table = pd.concat(fits).set_index("model").reset_index()
    shown = _show_cox(table, ["model", "term"])
    texts = shown[["Hazard ratio (95% CI)", "p"]].to_numpy().tolist()
    rows = [
        Row(r.model, r.term, r.hazard_ratio, r.low, r.high, text, RED if r.term == _RISK else BLUE)
        for r, text in zip(table.itertuples(), texts, strict=True)
    ]
    yield PlotBlock(
        "cox",
        "Hazard ratios of each factor alone, and adjusted for all the others.",
        forest(rows, "Hazard ratio", ["HR (95% CI)", "p"], 1, log=True),
    )
    yield TableBlock(
        "cox",
        "Each model uses the patients who have all of its factors. “PH p” tests proportional "
        "hazards on the Schoenfeld residuals.",
        table,
        shown,
    )
    if doubtful := table["term"][table["ph_p"] < 0.05].unique().tolist():
        yield (
            f"Hazards may not be proportional for: {'; '.join(doubtful)}. Read those ratios as "
            "averages over follow-up."
        )


def treatments(
    patients: pd.DataFrame, annotations: pd.DataFrame, factors: Sequence[Factor]
) -> Iterator[Block]:
    """Survival with and without each treatment, within each risk group."""
    if factors:
        yield (
            "These are associations, not treatment effects. Treatment was not randomised, and a "
            "patient had to live long enough to receive it (immortal-time bias)."
        )
    fits = []
    for index, factor in enumerate(factors, 1):
        try:
            fits += yield from _treatment(patients, factor.terms(annotations), factor, index)
        except UndefinedMetricError as error:
            yield f"“{factor.label}” is left out: {error}."
    if fits:
        table = pd.concat(fits).set_index("group").reset_index()
        caption = "Association only: the hazard with the treatment over that without, unadjusted."
        yield TableBlock("treatment", caption, table, _show_cox(table, ["group", "term"]))


def summarise(patients: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """Each group's size, events and median survival, with the log-rank test between them."""
    rows = []
    for name, group in patients.groupby(names):
        curve = kaplan_meier(group)
        median = curve["time"][curve["survival"] <= 0.5 + 1e-12].min() / DAYS_PER_YEAR
        rows.append((name, len(group), group["event"].sum(), median))
    table = pd.DataFrame(rows, columns=["group", "patients", "events", "median_years"])
    return table.assign(log_rank_p=log_rank(patients, names))


def _treatment(
    patients: pd.DataFrame, terms: pd.DataFrame, factor: Factor, index: int
) -> Generator[Block, None, list[pd.DataFrame]]:
    """Yield one treatment's figure, and return its Cox model in each risk group."""
    arms = terms[factor.label].map({1: "Yes", 0: "No"}).dropna()
    known = patients.loc[arms.index]
    curves, fits = [], []
    for name, group in known.groupby(risk_groups(known)):
        curves.append(Curves(f"{factor.label}, {name.lower()}", group, arms[group.index]))
        try:
            fits.append(cox(group, terms.loc[group.index]).assign(group=name))
        except UndefinedMetricError as error:
            yield f"“{factor.label}” has no hazard ratio in the group “{name}”: {error}."
    figure = survival_curves(
        curves, {"Yes": COLOURS[2], "No": GREY}, note="Association, not a treatment effect"
    )
    caption = f"Survival by treatment within each risk group. {factor.note} {CURVES}"
    yield PlotBlock(f"treatment_{index}", caption, figure)
    return fits


def _show_summary(table: pd.DataFrame) -> pd.DataFrame:
    shown = table[["group", "patients", "events"]].rename(columns=str.capitalize)
    shown["Median survival, years"] = [number(years, ".1f") for years in table["median_years"]]
    return shown


def _show_cox(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    shown = table[[*keys, "patients", "events"]].rename(columns=str.capitalize)
    ratios = table[["hazard_ratio", "low", "high"]].to_numpy()
    shown["Hazard ratio (95% CI)"] = [interval(hr, low, high, ".2f") for hr, low, high in ratios]
    shown["p"], shown["PH p"] = table["p"].map(p_value), table["ph_p"].map(p_value)
    return shown
