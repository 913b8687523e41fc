"""A page of sentences, tables and figures, and the files that it is written to."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from survproto.errors import UndefinedMetricError
from survproto.evaluation.parallel import run_jobs
from survproto.report.plotting.canvas import export, style
from survproto.report.text import to_latex
from survproto.runs.schema import FIGURES, REPORT, REPORT_TABLES
from survproto.storage import atomic, discard, write_csv, write_text

_LINK = re.compile(
    rf'<a download href="((?:{FIGURES}|{REPORT_TABLES})/[\w-]+\.(?:svg|pdf|csv|tex))"'
)
_PIXELS_PER_INCH = 140
WARNINGS = {
    "optimistic": "Optimistic: the test patients also served to choose the model, as in the "
    "papers. These figures overstate accuracy and must not stand beside held-out ones.",
    "simulated": "Simulated: the patients are generated. No figure here describes a disease.",
}


@dataclass(frozen=True, eq=False)
class TableBlock:
    """``data`` goes to ``tables/<name>.csv``; ``shown`` is its form on the page.

    Without ``shown``, the page only links to the file: from the figure just before it, if any.
    """

    name: str
    caption: str
    data: pd.DataFrame
    shown: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class PlotBlock:
    """A figure, embedded in the page and written to ``figures/<name>.svg`` and ``.pdf``."""

    name: str
    caption: str
    figure: Figure


Block = str | TableBlock | PlotBlock


@dataclass(frozen=True, eq=False)
class Section:
    """A heading and its blocks. A section without blocks is left out.

    Attributes:
        title: The heading.
        blocks: Usually a generator. If it raises ``UndefinedMetricError``, the section ends with
            a sentence that gives the reason. It may run in a process of its own.
        labels: Keys of ``WARNINGS``, to be stamped on each table and figure.
        prefix: Put before the name of each file.
    """

    title: str
    blocks: Iterable[Block]
    labels: Sequence[str] = ()
    prefix: str = ""


def publish(
    out: Path,
    title: str,
    summary: str,
    sections: Iterable[Section],
    *,
    labels: Sequence[str] = (),
    latex: bool = False,
    lead: Sequence[str] = (),
) -> Path:
    """Write ``report.html`` with its figures and tables, and remove those an older page left.

    The first of the figures named in ``lead`` that exists is moved up beside the summary.
    """
    jobs = [partial(_render, *numbered, out, latex) for numbered in enumerate(sections)]
    with style():
        rendered = [(title, blocks) for _, title, blocks in sorted(run_jobs(jobs, None, 1))]
    figures = {b["name"]: b for _, blocks in rendered for b in blocks if "image" in b}
    opening = next((figures[name] for name in lead if name in figures), None)
    rendered = [(title, [b for b in blocks if b is not opening]) for title, blocks in rendered]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("survproto.report"), autoescape=True, trim_blocks=True
    )
    html = environment.get_template("page.html").render(
        title=title,
        summary=summary,
        opening=opening,
        warnings=[WARNINGS[label] for label in labels],
        sections=[(heading, blocks) for heading, blocks in rendered if blocks],
    )
    page = out / REPORT
    older = page.read_text(encoding="utf-8", errors="replace") if page.exists() else ""
    write_text(html, page)
    for stale in set(_LINK.findall(older)) - set(_LINK.findall(html)):
        discard(out / stale)
    return page


def _render(
    place: int, section: Section, out: Path, latex: bool
) -> tuple[int, str, list[dict[str, Any]]]:
    """Write a section's files. A table that is not shown joins the figure that it belongs to.

    Returns:
        The section's place on the page, its title, and what the template shows of each block.
    """
    blocks: list[dict[str, Any]] = []
    for block in _blocks(section):
        written = _write(block, section, out, latex)
        is_link = isinstance(block, TableBlock) and block.shown is None
        if is_link and blocks and "image" in blocks[-1] and len(blocks[-1]["files"]) == 2:
            blocks[-1]["files"] += written["files"]
        else:
            blocks.append(written)
    return place, section.title, blocks


def _blocks(section: Section) -> Iterator[Block]:
    try:
        yield from section.blocks
    except UndefinedMetricError as error:
        yield f"This could not be estimated, because {error}."


def _write(block: Block, section: Section, out: Path, latex: bool) -> dict[str, Any]:
    """Write a block's files, and return what the template shows of it."""
    if isinstance(block, str):
        return {"text": block}
    name, stamp = section.prefix + block.name, ", ".join(section.labels)
    common = {"name": name, "caption": block.caption, "stamp": stamp}
    if isinstance(block, PlotBlock):
        files = [f"{FIGURES}/{name}.svg", f"{FIGURES}/{name}.pdf"]
        svg, pdf = export(block.figure, stamp)
        write_text(svg, out / files[0])
        with atomic(out / files[1]) as scratch:
            scratch.write_bytes(pdf)
        image = base64.b64encode(svg.encode()).decode()
        width = round(block.figure.get_figwidth() * _PIXELS_PER_INCH)
        return {**common, "files": files, "image": image, "width": width}
    files = [f"{REPORT_TABLES}/{name}.csv"]
    write_csv(block.data.assign(caution=stamp) if stamp else block.data, out / files[0])
    if block.shown is None:
        return {**common, "files": files}
    if latex:
        files.append(f"{REPORT_TABLES}/{name}.tex")
        caption = f"{stamp.capitalize()}. {block.caption}" if stamp else block.caption
        write_text(to_latex(block.shown, caption), out / files[1])
    rows = block.shown.fillna("").to_numpy().tolist()
    return {**common, "files": files, "columns": list(block.shown), "rows": rows}
