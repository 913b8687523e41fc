"""Sweeps in a comparison: every setting side by side, and what nested selection picked."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.figure import Figure

from survproto.evaluation.comparison import Entry, RunGroup, describe, natural_order
from survproto.report.document import Block, PlotBlock, TableBlock
from survproto.report.plotting import canvas
from survproto.report.text import number, spread


def sweeps(study: RunGroup) -> Iterator[Block]:
    """A sensitivity plot for each swept experiment, and one table of all settings."""
    if not study.sweeps:
        return
    picks = Counter(setting for entry in study.entries for setting in entry.chosen.values())
    untuned = sorted({entry.name for entry in study.entries if entry.setting})
    if picks:
        yield (
            "A tuned result takes, for each fold, the setting with the best C-index inside that "
            "fold's training patients, and only then reads its test predictions. The best single "
            "test score below was picked after seeing the test patients, so it is optimistic."
        )
    if untuned:
        yield (
            f"Not every run of {', '.join(untuned)} has inner scores, so the settings stand side "
            "by side, enter no paired test, and none is the winner. To tune, run the sweep with "
            "cv.inner_folds=3."
        )
    experiments: dict[str, list[list[Entry]]] = {}
    for sweep in study.sweeps:
        experiments.setdefault(f"{sweep[0].name} {sweep[0].inputs}".strip(), []).append(sweep)
    for index, (name, members) in enumerate(experiments.items(), 1):
        yield PlotBlock(
            f"sensitivity_{index}",
            f"Mean test C-index of {name} by setting. Where several were swept, the others are "
            "held at their commonest value.",
            _sensitivity(name, members),
        )
    rows, shown = [], []
    for sweep in study.sweeps:
        tuned = any(picks[entry] for entry in sweep)
        for entry in sweep:
            test, inner = entry.scores("c_index"), entry.scores("inner_c_index").mean()
            key = (f"{entry.name} {entry.inputs}".strip(), entry.cohort, describe(entry.setting))
            rows.append((*key, test.mean(), test.std(), inner, picks[entry] if tuned else None))
            picked = f"{picks[entry]} of {len(test)}" if tuned else ""
            shown.append((*key, spread(test), number(inner), picked))
    columns = ["method", "dataset", "setting", "mean", "sd", "inner_c_index", "folds_picked"]
    titles = ["Method", "Data set", "Setting", "Test C-index", "Inner C-index", "Folds picked"]
    yield TableBlock(
        "sweeps",
        "This table lists every setting of each sweep. Test scores are mean ± sd over folds.",
        pd.DataFrame(rows, columns=columns),
        pd.DataFrame(shown, columns=titles).iloc[:, : None if picks else 4],
    )
    choices = [
        (entry.method, entry.cohort, *fold, describe(setting.setting))
        for entry in study.entries
        for fold, setting in entry.chosen.items()
    ]
    if choices:
        table = pd.DataFrame(choices, columns=["method", "dataset", "repeat", "fold", "setting"])
        yield TableBlock("selection", "The setting picked for each fold.", table)


def _sensitivity(name: str, members: Sequence[Sequence[Entry]]) -> Figure:
    """A panel for each swept key, with a line for each cohort."""
    lines: dict[str, dict[str, dict[str, float]]] = {}
    for sweep in members:
        settings = pd.DataFrame([entry.setting for entry in sweep])
        means = pd.Series([entry.scores("c_index").mean() for entry in sweep])
        for key in settings:
            others = (
                settings.drop(columns=key).apply(tuple, axis=1) if settings.shape[1] > 1 else None
            )
            held = settings.index if others is None else others.index[others == others.mode()[0]]
            lines.setdefault(key, {})[sweep[0].cohort] = dict(
                zip(settings[key][held], means[held], strict=True)
            )
    colours = {sweep[0].cohort: canvas.colour(index) for index, sweep in enumerate(members)}
    figure, axes = canvas.panels(len(lines), (3.3, 2.5) if len(lines) == 1 else (2.6, 2.3))
    for ax, (key, cohorts) in zip(axes, lines.items(), strict=True):
        values = sorted({value for line in cohorts.values() for value in line}, key=natural_order)
        for cohort, line in cohorts.items():
            x = sorted(values.index(value) for value in line)
            marker = canvas.MARKERS[list(colours).index(cohort) % len(canvas.MARKERS)]
            ax.plot(x, [line[values[i]] for i in x], marker=marker, color=colours[cohort])
        labels = [canvas.shorten(value, 14) for value in values]
        crowded = max(map(len, labels)) * len(labels) > (42 if len(lines) == 1 else 28)
        ax.set_xticks(range(len(values)), labels, rotation=20 if crowded else 0)
        ax.set(xlabel=key, ylabel="Test C-index", xlim=(-0.4, len(values) - 0.6))
    axes[0].set_title(canvas.shorten(name))
    canvas.legend(figure, colours, canvas.MARKERS)
    return figure
