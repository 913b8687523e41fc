"""A page of sentences, tables and figures, and the files that it is written to."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from survproto.errors import UndefinedMetricError
from survproto.report.plotting.canvas import style, to_svg
from survproto.report.text import to_latex
from survproto.runs.schema import FIGURES, REPORT, REPORT_TABLES
from survproto.storage import discard, write_csv, write_text

_LINK = re.compile(rf'<a download href="((?:{FIGURES}|{REPORT_TABLES})/[\w-]+\.(?:svg|csv|tex))"')
WARNINGS = {
    "optimistic": "Optimistic: the test patients also served to choose the model, as in the "
    "papers. These figures overstate accuracy and must not stand beside held-out ones.",
    "simulated": "Simulated: the patients are generated. No figure here describes a disease.",
}


@dataclass(frozen=True, eq=False)
class TableBlock:
    """``data`` goes to ``tables/<name>.csv``; ``shown``, if given, is its form on the page."""

    name: str
    caption: str
    data: pd.DataFrame
    shown: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class PlotBlock:
    """A figure, embedded in the page and written to ``figures/<name>.svg``."""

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
            a sentence that gives the reason.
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
) -> Path:
    """Write ``report.html`` with its figures and tables, and remove those an older page left."""
    with style():
        rendered = [
            (section.title, [_write(block, section, out, latex) for block in _blocks(section)])
            for section in sections
        ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("survproto.report"), autoescape=True, trim_blocks=True
    )
    html = environment.get_template("page.html").render(
        title=title,
        summary=summary,
        warnings=[WARNINGS[label] for label in labels],
        sections=[(heading, blocks) for heading, blocks in rendered if blocks],
    )
    page = out / REPORT
    older = page.read_text(encoding="utf-8", errors="replace") if page.exists() else ""
    write_text(html, page)
    for stale in set(_LINK.findall(older)) - set(_LINK.findall(html)):
        discard(out / stale)
    return page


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
    common = {"caption": block.caption, "stamp": stamp}
    if isinstance(block, PlotBlock):
        svg = to_svg(block.figure, stamp)
        write_text(svg, out / f"{FIGURES}/{name}.svg")
        image = base64.b64encode(svg.encode()).decode()
        width = round(block.figure.get_figwidth() * 125)
        return {**common, "files": [f"{FIGURES}/{name}.svg"], "image": image, "width": width}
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
