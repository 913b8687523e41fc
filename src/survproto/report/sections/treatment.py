"""Outcomes with and without a treatment in each risk group, and whether the groups differ."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np
import pandas as pd

from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference.curves import group_inflation
from survproto.evaluation.inference.estimates import Interval, label_groups
from survproto.evaluation.inference.factors import Factor
from survproto.evaluation.inference.hazards import FEWEST_EVENTS, cox, log_rank
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import COLOURS
from survproto.report.plotting.figures import Curves, risk_groups, survival_curves
from survproto.report.sections.prognosis import CURVES, show_cox
from survproto.report.text import count, p_value
from survproto.runs.reading import has_risk_groups

INTERACTION = "Interaction (high over low risk)"


def treatments(
    patients: pd.DataFrame, annotations: pd.DataFrame, factors: Sequence[Factor], endpoint: str
) -> Iterator[Block]:
    """A figure for each treatment, then one table of hazard ratios and tests of interaction."""
    if not has_risk_groups(patients):
        return
    if any(factor.column in annotations for factor in factors):
        yield (
            "These are associations, not treatment effects. Treatment was not randomised, and a "
            "patient had to live long enough to receive it (immortal-time bias)."
        )
    fits = []
    for index, factor in enumerate(factors, 1):
        try:
            terms = factor.terms(annotations).dropna()
            fits += yield from _treatment(patients, terms, factor, index, endpoint)
        except UndefinedMetricError as error:
            yield f"“{factor.label}” is left out: {error}."
    if fits:
        table = pd.concat(fits).set_index("group").reset_index()
        caption = (
            "Each ratio is the hazard with the treatment over that without it, unadjusted. The "
            "interaction is the high-risk group's ratio divided by the low-risk group's."
        )
        yield TableBlock("treatment", caption, table, show_cox(table, ["group", "term"]))


def _treatment(
    everyone: pd.DataFrame, terms: pd.DataFrame, factor: Factor, index: int, endpoint: str
) -> Generator[Block, None, list[pd.DataFrame]]:
    """Yield one treatment's sentences and figure, and return its rows of the table."""
    patients, treated = everyone.loc[terms.index], terms[factor.label]
    curves, fits = [], []
    for name, group in patients.groupby(risk_groups(patients)):
        arms, p, ratio = treated[group.index].map({1: "Yes", 0: "No"}), np.nan, None
        fewest = min(group["event"][arms == arm].sum() for arm in ("Yes", "No"))
        try:
            if fewest < FEWEST_EVENTS:
                raise UndefinedMetricError(
                    f"one arm has only {count(fewest, 'event')}, and each needs {FEWEST_EVENTS}"
                )
            fits.append(cox(group, terms.loc[group.index]).assign(group=name))
            p = log_rank(group, arms)
            ratio = Interval(*fits[-1][["hazard_ratio", "low", "high"]].iloc[0])
        except UndefinedMetricError as error:
            yield f"“{factor.label}” has no hazard ratio in the group “{name}”: {error}."
        title = f"{factor.label}, {name.lower()}"
        inflation = group_inflation(everyone, arms.reindex(everyone.index))
        curves.append(Curves(title, group, arms, p, endpoint, ratio, inflation))
    if len(fits) == 2:
        both = terms.assign(**{INTERACTION: treated * (patients["risk_group"] == "high")})
        by_group = patients.assign(stratum=label_groups(patients, "risk_group", "stratum"))
        fits.append(cox(by_group, both).iloc[1:].assign(group=INTERACTION, term=factor.label))
        p = fits[-1]["p"].item()
        verb = "differs" if p < 0.05 else "does not clearly differ"
        yield (
            f"The hazard ratio of “{factor.label}” {verb} between the risk groups (test of "
            f"interaction, {p_value(p, 'p')})."
        )
    else:
        yield f"Without a hazard ratio in both groups, “{factor.label}” has no test of interaction."
    colours = {"Yes": COLOURS[2], "No": "black"}
    yield PlotBlock(
        f"treatment_{index}",
        f"{endpoint.capitalize()} by treatment within each risk group. {factor.note} {CURVES}",
        survival_curves(curves, colours, note="Association, not a treatment effect"),
    )
    return fits
