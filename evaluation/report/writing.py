"""One self-contained page, with its plots and tables as files beside it."""

import base64
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from jinja2 import Template

from ...common.atomic_writes import write_atomically
from ...common.errors import ClipcodecError
from ..results.curves import UNCOMPRESSED
from ..text_tables import comma_separated, latex, markdown
from .options import BEST_AVIF, ReportOptions
from .outside_curves import add_outside_curves
from .plots import plot, rendered
from .section import Section
from .series import read_sets

PAGE = "index.html"


class Report(NamedTuple):
    """Each set's part, the tables and notes as text, and where the page is."""

    sections: Sequence[Section]
    text: str
    page: Path

    def __str__(self) -> str:
        several = len(self.sections) > 1
        advice = [
            f"{one.title}\n{one.advice}" if several else str(one.advice)
            for one in self.sections
            if one.advice
        ]
        return "\n\n".join([f"{self.text}report: {self.page}", *advice])


def write_report(results: Path, folder: Path | None = None, options: ReportOptions | None = None) -> Report:
    """Writes the report on a results folder."""
    folder, options = folder or results / "report", options or ReportOptions()
    sets = read_sets(results)
    averaged = [measured.add_average(options.average) for measured in sets if options.average]
    if options.average and not any(averaged):
        raise ClipcodecError(f"no set has tasks whose names start with {' and '.join(options.average)}")
    for measured in sets:
        measured.add_best_over_scales()
    for path in options.curves:
        add_outside_curves(sets, path)
    curves = [(one.name, task, codec) for one in sets for task, some in one.tasks.items() for codec in some]
    codecs = sorted({codec for _, _, codec in curves} - {UNCOMPRESSED})
    for anchor in options.anchor:
        if anchor not in (*codecs, BEST_AVIF):
            raise ClipcodecError(
                f"{results} has no curve for '{anchor}': choose an --anchor from {', '.join(codecs)}"
            )
    for published in options.published:
        if not any(published.is_for(*curve) for curve in curves):
            raise ClipcodecError(
                f"the published figure '{published.figure}' fits no measured set, task and codec"
            )

    sections = [Section(measured, options) for measured in sets]
    plots = _draw_plots(sections, codecs)
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
    texts = _record_files(sections) | _table_files(sections)
    texts[PAGE] = template.render(sections=sections, note=options.note, original=UNCOMPRESSED)
    _write_files({name: text.encode() for name, text in texts.items()} | plots, folder)
    notes = "".join(f"note: {note}\n" for measured in sets for note in measured.notes)
    return Report(sections, f"{texts['bd-rate.md']}\n{notes}", folder / PAGE)


def _record_files(sections: Sequence[Section]) -> dict[str, str]:
    records = {
        "points": [asdict(record) for section in sections for record in section.points],
        "bd-rate": [asdict(record) for section in sections for record in section.bd_rates],
        "tolerance": [asdict(record) for section in sections for record in section.tolerances],
    }
    versions = {section.set.name: section.set.versions | section.set.setting.tasks for section in sections}
    files = {f"{kind}.csv": comma_separated(rows) for kind, rows in records.items()}
    return files | {"report.json": json.dumps(records | {"versions": versions}, indent=1)}


def _table_files(sections: Sequence[Section]) -> dict[str, str]:
    tables = [(f"{one.title}: {heading}", rows) for one in sections for heading, rows in one.tables.items()]
    return {
        "bd-rate.md": "\n".join(f"{heading}\n\n{markdown(rows)}" for heading, rows in tables),
        "bd-rate.tex": "\n".join(f"% {' '.join(heading.split())}\n{latex(rows)}" for heading, rows in tables),
    }


def _draw_plots(sections: Sequence[Section], palette: Sequence[str]) -> dict[str, bytes]:
    """Gives each section its plots for the page, and returns them all as files, by name."""
    files: dict[str, bytes] = {}
    for section in sections:
        for task, curves in section.set.tasks.items():
            figure = plot(section.title, task, curves, palette)
            stem = _plot_stem(f"{section.set.name} {task}", files)
            files[f"{stem}.pdf"], files[f"{stem}.png"] = rendered(figure, "pdf"), rendered(figure, "png")
            section.plots[task] = base64.b64encode(files[f"{stem}.png"]).decode()
    return files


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
