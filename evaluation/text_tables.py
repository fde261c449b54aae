"""A table as Markdown, LaTeX or CSV. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

Rows = Sequence[Mapping[str, object]]
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
}


def _lines(rows: Rows) -> list[list[str]]:
    return [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)] if rows else []


def markdown(rows: Rows) -> str:
    """Lays out rows as a Markdown table. The first row's keys are the heading."""
    lines = [
        [re.sub(r"([|<\[*\\])", r"\\\1", " ".join(cell.split())) for cell in line] for line in _lines(rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines) if rows else ""


def latex(rows: Rows) -> str:
    """Lays out rows as a LaTeX `tabular`."""

    def escaped(cell: str) -> str:
        return re.sub(r"[\\~^<>|\[&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), cell)

    if not rows:
        return ""
    heading, *body = (" & ".join(map(escaped, line)) + r" \\" for line in _lines(rows))
    return "\n".join(
        [rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", heading, r"\hline", *body, r"\end{tabular}", ""]
    )


def comma_separated(rows: Rows) -> str:
    """Lays out rows as CSV."""

    def inert(cell: object) -> object:
        # A spreadsheet would run it as a formula.
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    file = io.StringIO()
    writer = csv.writer(file)
    if rows:
        writer.writerow(rows[0].keys())
    writer.writerows(map(inert, row.values()) for row in rows)
    return file.getvalue()
