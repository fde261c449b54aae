"""One self-contained page, with its plots and tables as files beside it."""

import base64
import json
import re
from collections.abc import Collection, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from jinja2 import Template

from ...checkpoints.errors import ClipcodecError
from ...codec.atomic_writes import write_atomically
from ..bjontegaard import INTERPOLATION
from ..results import UNCOMPRESSED
from ..tables import comma_separated, latex, markdown
from .options import BEST_AVIF, ReportOptions
from .outside_curves import add_outside_curves
from .plots import plot, rendered
from .rows import Record, bd_records, bd_text, point_records, tolerance_records, tolerance_text
from .series import MeasuredSet, read_sets

PAGE = "index.html"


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
        if anchor not in (*codecs, BEST_AVIF):
            raise ClipcodecError(
                f"{results} has no curve for '{anchor}': choose an --anchor from {', '.join(codecs)}"
            )
    curves = [(one.name, task, codec) for one in sets for task, some in one.tasks.items() for codec in some]
    for published in options.published:
        if not any(published.is_for(*curve) for curve in curves):
            raise ClipcodecError(
                f"the published figure '{published.figure}' fits no measured set, task and codec"
            )

    plots: dict[str, bytes] = {}
    sections = [_section(measured, options, codecs, plots) for measured in sets]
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
        PAGE: template.render(sections=sections, note=options.note, original=UNCOMPRESSED),
    }
    _write_files({name: contents.encode() for name, contents in files.items()} | plots, folder)
    notes = "".join(f"note: {note}\n" for measured in sets for note in measured.notes)
    return f"{text}\n{notes}report: {folder / PAGE}"


def _write_files(files: dict[str, bytes], folder: Path) -> None:
    """Replaces files only in a folder whose page is one of our reports."""
    page = folder / PAGE
    is_ours = page.is_file() and b"<title>clipcodec: " in page.read_bytes()[:1000]
    if not is_ours and (taken := [name for name in files if (folder / name).exists()]):
        raise ClipcodecError(f"{folder / taken[0]} is no part of a report: choose another folder with -o")
    # The page first, since it marks the folder.
    for name in sorted(files, key=lambda name: name != PAGE):
        write_atomically(folder / name, files[name])


def _plot_stem(words: str, taken: Collection[str]) -> str:
    """Only letters and digits are kept, so names like `C++` and `C#` need a number to differ."""
    stem = "-".join(re.findall(r"[^\W_]+", words.casefold())).encode()[:200].decode(errors="ignore") or "task"
    numbered = (f"{stem}-{number}" for number in count(2))
    return next(name for name in chain([stem], numbered) if f"{name}.png" not in taken)


def _section(
    measured: MeasuredSet, options: ReportOptions, palette: Sequence[str], plots: dict[str, bytes]
) -> dict[str, Any]:
    """Adds one set's plots to `plots`, by file name, and returns what the page and the tables need."""
    title, pictures = f"{measured.setting.dataset}, {measured.setting.images} images", {}
    for task, curves in measured.tasks.items():
        figure, stem = plot(title, task, curves, palette), _plot_stem(f"{measured.name} {task}", plots)
        plots[f"{stem}.pdf"], plots[f"{stem}.png"] = rendered(figure, "pdf"), rendered(figure, "png")
        pictures[task] = base64.b64encode(plots[f"{stem}.png"]).decode()
    by_anchor = {asked: bd_records(measured, asked, options) for asked in options.anchor}
    records: dict[str, list[Record]] = {
        "points": point_records(measured),
        "bd-rate": [record for some in by_anchor.values() for record in some],
        "tolerance": tolerance_records(measured, options.tolerance),
    }
    over = ", over its {:g} to {:g} bpp".format(*options.bpp) if options.bpp else ""
    tables = {}
    for some in by_anchor.values():
        anchors = " or ".join(sorted({record["anchor"] for record in some}))
        heading = f"BD-Rate against {anchors}{over} ({INTERPOLATION}; negative is fewer bits)"
        tables[heading] = list(map(bd_text, some))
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
