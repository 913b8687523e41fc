"""A nomogram: one Cox model of the omics score and the clinical factors, drawn as rulers."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from survproto.data.cohort import DAYS_PER_YEAR
from survproto.errors import UndefinedMetricError
from survproto.evaluation.inference.curves import judged_years
from survproto.evaluation.inference.estimates import is_cross_validated
from survproto.evaluation.inference.factors import Factor
from survproto.evaluation.inference.likelihood import PartialLikelihood
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting.canvas import CHARACTER_WIDTH, DOUBLE_COLUMN, panels, shorten
from survproto.report.text import count, number
from survproto.runs.reading import Run

_SCORE = Factor("omics_score", "Omics score")
_PROBABILITIES = np.array([99, 98, 97, 95, 90, 85, 80, 70, 60, 50, 40, 30, 20, 10, 5, 1]) / 100
_RULER_INCHES = 5.0  # The rulers get at least this much of the figure's width.


def nomogram(
    run: Run,
    patients: pd.DataFrame,
    annotations: pd.DataFrame,
    factors: Sequence[Factor],
    endpoint: str,
) -> Iterator[Block]:
    """The nomogram, the points of every tick, and the Cox model that they are drawn from."""
    years = judged_years(patients)
    # The papers' protocol saves no model that could give a new patient a score.
    if _SCORE.column not in patients or not years or run.protocol == "paper":
        return
    columns = annotations.assign(**patients.filter([_SCORE.column, "stratum"]))
    coded = []
    for factor in (_SCORE, *factors, Factor("stratum", "Cohort")):
        with suppress(UndefinedMetricError):  # The section on Cox models gives the reason.
            terms = factor.terms(columns)
            known = terms.notna().all(axis=1)
            PartialLikelihood(patients.loc[known, ["time", "event"]]).maximise(terms[known].values)
            coded.append((factor, terms))
    if len(coded) < 2 or coded[0][0] is not _SCORE:
        return
    x = pd.concat([terms for _, terms in coded], axis=1).dropna()
    used = patients.loc[x.index, ["time", "event"]]
    likelihood = PartialLikelihood(used)
    coefficients = pd.Series(likelihood.maximise(x.to_numpy())[0], x.columns)
    centre = (x @ coefficients).mean()
    days = DAYS_PER_YEAR * np.array(years)
    hazards = likelihood.baseline_hazard((x @ coefficients).to_numpy() - centre, days)

    effects = {}
    for factor, terms in coded:
        title = f"{factor.label} ({factor.unit})" if _needs_unit(factor) else factor.label
        ticks = _ticks(factor, columns[factor.column][x.index], terms.loc[x.index])
        effects[title] = ticks @ coefficients[terms.columns]
    per_point = max(np.ptp(effect) for effect in effects.values()) / 100
    rulers = {title: (effect - effect.min()) / per_point for title, effect in effects.items()}
    most = sum(ruler.max() for ruler in rulers.values())
    at_zero = sum(effect.min() for effect in effects.values()) - centre
    outcomes = {}
    for year, hazard in zip(years, hazards, strict=True):
        with np.errstate(divide="ignore"):
            total = (np.log(-np.log(_PROBABILITIES) / hazard) - at_zero) / per_point
        ruler = pd.Series(total, [f"{p:g}" for p in _PROBABILITIES])
        outcomes[f"{year}-year {endpoint}"] = ruler[ruler.between(0, most)]

    saved = "the model that this run saved"
    if run.protocol == "external":
        saved = "the model that was validated here, as adapted if it was"
    yield (
        "For a new patient, run “python -m survproto predict model=MODEL dataset.path=FOLDER” with "
        f"{saved}, and take the column omics_score of predictions.csv. Read each value's points "
        "off the top ruler, add them up, and read the probabilities below the total."
    )
    held_out = "held-out " * is_cross_validated(patients)
    yield PlotBlock(
        "nomogram",
        f"Nomogram of one Cox model of the {held_out}omics score and the clinical factors, fitted "
        f"to the {count(len(used), 'patient')} ({count(used['event'].sum(), 'event')}) who have "
        "them all. It is a second model: the estimates of accuracy above are not about it.",
        _figure(rulers, outcomes, most),
    )
    points = pd.concat(rulers | outcomes, names=["ruler", "value"]).reset_index(name="points")
    yield TableBlock("nomogram", "The points of every tick.", points)
    baselines = pd.Series(hazards, [f"H({count(year, 'year')})" for year in years])
    model = pd.concat([coefficients, pd.Series({"Centre": centre}), baselines])
    yield TableBlock(
        "nomogram_model",
        "The nomogram's Cox model, with Efron's ties. To get L, multiply each coefficient by the "
        "patient's value in that term's steps (6.5 for 65 years, if it is per 10 years), and add "
        "them up. The probability of no event by time t is exp(−H(t) × exp(L − Centre)).",
        model.rename_axis("term").reset_index(name="value"),
        pd.DataFrame({"Term": model.index, "Value": [number(value, ".4f") for value in model]}),
    )


def _needs_unit(factor: Factor) -> bool:
    is_split = factor.exposed or factor.above is not None
    return not is_split and factor.unit.lower() not in factor.label.lower()


def _ticks(factor: Factor, values: pd.Series, terms: pd.DataFrame) -> pd.DataFrame:
    """The factor's terms at each tick of its ruler, indexed by the tick's label."""
    if factor.exposed or factor.above is not None:
        return pd.DataFrame([0.0, 1.0], ["No", "Yes"], terms.columns)
    if not pd.api.types.is_any_real_numeric_dtype(values):
        return terms.set_axis(values.astype(str)).drop_duplicates()
    locator = MaxNLocator(8, steps=[1, 2, 5, 10], integer=not (values % 1).any())
    ticks = np.asarray(locator.tick_values(values.min(), values.max()))
    return pd.DataFrame(ticks / factor.per, [number(t, "g") for t in ticks], terms.columns)


def _figure(rulers: dict[str, pd.Series], outcomes: dict[str, pd.Series], most: float) -> Figure:
    """Draw the factors' rulers to the scale of points, and the outcomes' to that of the total."""

    def scale(end: float) -> pd.Series:
        ticks = np.asarray(MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, end))
        return pd.Series(ticks, [f"{tick:g}" for tick in ticks])

    total = scale(most)
    rows = [(title, ruler / 100) for title, ruler in [("Points", scale(100)), *rulers.items()]]
    rows += [
        (t, r / total.max()) for t, r in [("Total points", total), *outcomes.items()] if len(r)
    ]
    figure, (ax,) = panels(1, (DOUBLE_COLUMN, 0.36 * len(rows)))
    for y, (_, ruler) in enumerate(rows):
        ax.plot(ruler.sort_values(), [y] * len(ruler), "k|-", linewidth=0.7, markeredgewidth=0.7)
        # A label that has no room above the ruler goes below it. The ends are placed first.
        taken: dict[str, list[tuple[float, float]]] = {"bottom": [], "top": []}
        for label in dict.fromkeys([ruler.idxmin(), ruler.idxmax(), *ruler.index]):
            text, x = shorten(label, 18), ruler[label]
            half = (len(text) + 0.6) * CHARACTER_WIDTH / _RULER_INCHES / 2
            for side, shift in (("bottom", -0.08), ("top", 0.12)):
                if all(abs(x - other) > half + width for other, width in taken[side]):
                    taken[side].append((x, half))
                    ax.text(x, y + shift, text, ha="center", va=side, in_layout=False)
                    break
    ax.set_yticks(range(len(rows)), [shorten(title, 32) for title, _ in rows])
    ax.set(xlim=(-0.07, 1.04), ylim=(len(rows) - 0.5, -0.5), xticks=[], frame_on=False)
    ax.tick_params(length=0)
    return figure
