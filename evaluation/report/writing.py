"""One self-contained page, with its plots and tables as files beside it."""

import base64
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Template

from ...checkpoints.errors import ClipcodecError
from ...codec.files import write_atomically
from ..results import UNCOMPRESSED
from ..tables import comma_separated, latex, markdown
from .options import ReportOptions
from .plots import plot, rendered
from .rows import Record, bd_records, bd_text, point_records, tolerance_records, tolerance_text
from .series import MeasuredSet, add_outside_curves, read_sets


def write_report(results: Path, folder: Path | None = None, options: ReportOptions | None = None) -> str:
    """Writes the report, and returns its tables and where the page is."""
    folder, options = folder or results / "report", options or ReportOptions()
    sets = read_sets(results)
    if options.average and not sum(measured.add_average(options.average) for measured in sets):
        raise ClipcodecError(f"no set has tasks whose names start with {' and '.join(options.average)}")
    for path in options.curves:
        add_outside_curves(sets, path)
    codecs = sorted(
        {codec for measured in sets for some in measured.tasks.values() for codec in some} - {UNCOMPRESSED}
    )
    for anchor in options.anchor:
        if anchor not in codecs:
            raise ClipcodecError(
                f"{results} has no curve for '{anchor}': choose an --anchor from {', '.join(codecs)}"
            )
    curves = [(one.name, task, codec) for one in sets for task, some in one.tasks.items() for codec in some]
    for published in options.published:
        if not any(published.is_for(*curve) for curve in curves):
            raise ClipcodecError(
                f"the published figure '{published.figure}' fits no measured set, task and codec"
            )

    sections = [_section(measured, options, codecs, folder) for measured in sets]
    records = {
        kind: [record for section in sections for record in section["records"][kind]]
        for kind in sections[0]["records"]
    }
    tables = [
        (f"{section['title']}: {heading}", rows)
        for section in sections
        for heading, rows in section["tables"].items()
    ]
    text = "\n".join(f"{heading}\n\n{markdown(rows)}" for heading, rows in tables)
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
    files = {f"{kind}.csv": comma_separated(some) for kind, some in records.items()} | {
        "report.json": json.dumps(
            records | {"versions": {one.name: one.versions | one.setting.tasks for one in sets}}, indent=1
        ),
        "bd-rate.md": text,
        "bd-rate.tex": "\n".join(f"% {' '.join(heading.split())}\n{latex(rows)}" for heading, rows in tables),
        "index.html": template.render(sections=sections, note=options.note, original=UNCOMPRESSED),
    }
    for name, contents in files.items():
        write_atomically(folder / name, contents.encode())
    return f"{text}\nreport: {folder / 'index.html'}"


def _section(
    measured: MeasuredSet, options: ReportOptions, palette: Sequence[str], folder: Path
) -> dict[str, Any]:
    """Writes one set's plots, and returns what the page and the tables need."""
    title, pictures = f"{measured.setting.dataset}, {measured.setting.images} images", {}
    for task, curves in measured.tasks.items():
        figure, stem = (
            plot(title, task, curves, palette),
            "-".join(re.findall(r"[^\W_]+", f"{measured.name} {task}".lower()))[:200],
        )
        write_atomically(folder / f"{stem}.pdf", rendered(figure, "pdf"))
        write_atomically(folder / f"{stem}.png", png := rendered(figure, "png"))
        pictures[task] = base64.b64encode(png).decode()
    records: dict[str, list[Record]] = {
        "points": point_records(measured),
        "bd-rate": bd_records(measured, options),
        "tolerance": tolerance_records(measured, options.tolerance),
    }
    over = ", over its {:g} to {:g} bpp".format(*options.bpp) if options.bpp else ""
    tables = {
        f"BD-Rate against {anchor}{over} (negative is fewer bits)": [
            bd_text(record) for record in records["bd-rate"] if record["anchor"] == anchor
        ]
        for anchor in options.anchor
    }
    tables[f"Lowest quality within {options.tolerance:g} points of uncompressed"] = list(
        map(tolerance_text, records["tolerance"])
    )
    return {
        "title": title,
        "set": measured,
        "plots": pictures,
        "records": records,
        "tables": {heading: rows for heading, rows in tables.items() if rows},
    }
