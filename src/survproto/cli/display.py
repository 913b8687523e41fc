"""What the terminal shows. Nothing is read as markup, so names stay as they were written."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from survproto.runs.schema import metric_label

PROTOCOLS = {
    "heldout": "held-out patients",
    "paper": "OPTIMISTIC: the test fold chose the epoch",
    "external": "external validation",
}


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    """Print one unbroken line, so that paths can be copied."""
    _console().print(text, soft_wrap=True)


def table(frame: pd.DataFrame) -> None:
    """Print a frame without its index."""
    shown = Table(box=box.SIMPLE_HEAD)
    for name in frame.columns:
        shown.add_column(str(name), overflow="fold")
    for row in frame.itertuples(index=False):
        shown.add_row(*map(str, row))
    _console().print(shown)


def grid(frame: pd.DataFrame, n_labels: int) -> None:
    """Print a wide table in blocks that fit the terminal, repeating its ``n_labels`` columns."""
    labelled = frame.set_index(list(frame.columns[:n_labels]))
    say(labelled.to_string(line_width=_console().width, index_names=False))


def results(summary: Mapping[str, Any]) -> None:
    """Print the metrics of ``metrics.json``."""
    folds, dataset = summary["folds"], summary["dataset"]
    label = " (simulated)" if summary["simulated"] and dataset != "simulated" else ""
    say(f"{summary['experiment']} on {dataset}{label}, {PROTOCOLS[summary['protocol']]}")
    rows = [
        {
            "metric": metric_label(name),
            "mean": "undefined" if values["mean"] is None else f"{values['mean']:.3f}",
            "sd": "" if values["sd"] is None else f"{values['sd']:.3f}",
            "folds": sum(value is not None for value in values["folds"]),
        }
        for name, values in summary["metrics"].items()
    ]
    table(pd.DataFrame(rows))
    reasons = {name: why for fold in folds for name, why in fold["undefined"].items()}
    for name, why in reasons.items():
        say(f"{metric_label(name)} is undefined in some folds: {why}.")
    horizon = max(fold["horizon_days"] for fold in folds)
    say(f"Uno's C, time-dependent AUC and Brier scores look up to {horizon:.0f} days ahead.")


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar of finished fits; in a log file, a line for each."""
    console = _console(stderr=True)
    if not console.is_terminal:
        yield lambda n_done, n_all: console.print(f"{title}: {n_done}/{n_all} fits")
        return
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stderr=False,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda n_done, n_all: bar.update(task, completed=n_done, total=n_all)
