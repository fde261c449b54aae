"""One self-contained page, its plots, and the BD-Rate table as text."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Template

from ..checkpoints.errors import ClipcodecError
from ..codec.files import write_atomically
from .comparison import COLUMNS, compare
from .plots import plot
from .results import UNCOMPRESSED, read_curves


def write_report(
    results: Path, folder: Path | None = None, anchor: str = "avif", anchor_bpp: Sequence[float] | None = None
) -> str:
    """Writes the report, and returns its table and where the page is."""
    curves = read_curves(results)
    if not curves:
        raise ClipcodecError(f"no results in {results}: run `clipcodec evaluate` first")
    codecs = [name for name in curves if name != UNCOMPRESSED]
    if anchor not in codecs:
        raise ClipcodecError(
            f"{results} has no curve for '{anchor}': choose an --anchor from {', '.join(codecs)}"
        )
    folder = folder or results / "report"
    setting = curves[anchor].setting

    heading = f"BD-Rate against {anchor}"
    if anchor_bpp:
        heading += ", over its {:g} to {:g} bpp".format(*anchor_bpp)
    rows = [
        compare(curves[anchor], curves[name], task, anchor_bpp).cells()
        for task in setting.tasks
        for name in codecs
        if name != anchor
    ]
    plots = {task: plot(curves, task) for task in setting.tasks}
    template = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(
        setting=setting,
        heading=heading,
        columns=COLUMNS,
        rows=rows,
        curves=curves.values(),
        plots={task: base64.b64encode(png).decode() for task, png in plots.items()},
    )
    table = f"{heading} (negative is fewer bits):\n\n{_markdown([COLUMNS, *rows])}\n"
    for task, png in plots.items():
        write_atomically(folder / f"{'-'.join(re.findall(r'[a-z0-9]+', task.lower()))}.png", png)
    write_atomically(folder / "bd-rate.md", table.encode())
    write_atomically(folder / "index.html", page.encode())
    return f"{table}\nreport: {folder / 'index.html'}"


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    escaped = [[re.sub(r"([|<\[*\\])", r"\\\1", cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*escaped, strict=True)]
    escaped.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in escaped)
