"""Text files and tables, as Windows and spreadsheets save them."""

import codecs
import csv
import io
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from .errors import ClipcodecError

UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
# "1,200" is 1.2 in much of the world and 1200 in the rest. "0,125" and "1,25" can only be decimals.
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")


def read_text(path: Path) -> str:
    """Reads UTF-8 with or without a byte-order mark, or UTF-16 with one, as Windows saves them."""
    data = path.read_bytes()
    try:
        return data.decode("utf-16" if data.startswith(UTF16_MARKS) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ClipcodecError(f"{path} is not UTF-8 text: save it as that") from error


def read_lines(path: Path) -> list[str]:
    """Reads a text file's lines, without blank ones or surrounding space."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


class Row(NamedTuple):
    """A line of a table, by lower-case column names. `decimal_mark` is the table's: a point or a comma."""

    where: str
    cells: dict[str, str]
    decimal_mark: str = "."

    def number(self, column: str) -> float:
        """Reads a cell as a finite number, or raises an error that names its line."""
        text = self.cells[column]
        if _MAY_BE_THOUSANDS.fullmatch(text) and self.decimal_mark not in text:
            raise ClipcodecError(
                f"{self.where}: '{text}' under {column} could be thousands or a decimal: "
                "write all numbers with a decimal point, and no separator of thousands"
            )
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ClipcodecError(f"{self.where}: '{text}' under {column} is not a number")
        return number


def read_table(path: Path, columns: Collection[str]) -> list[Row]:
    """Reads a CSV whose heading has `columns`. Commas, semicolons or tabs may separate them."""
    text = read_text(path).strip()
    separator = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    heading = [name.strip().lower() for name in next(reader, [])]
    if missing := [column for column in columns if column not in heading]:
        raise ClipcodecError(f"{path} has no column '{missing[0]}': its heading is {', '.join(heading)}")
    if repeated := [column for column in columns if heading.count(column) > 1]:
        raise ClipcodecError(f"{path} has two columns named '{repeated[0]}'")
    rows = []
    for line in reader:
        cells = [cell.strip() for cell in line]
        if any(cells):
            where = f"{path}, line {reader.line_num}"
            if len(cells) < len(heading) or any(cells[len(heading) :]):
                raise ClipcodecError(f"{where} has {len(cells)} cells under {len(heading)} columns")
            row = Row(where, dict(zip(heading, cells, strict=False)))
            rows.append(row)
            if empty := [column for column in columns if not row.cells[column]]:
                raise ClipcodecError(f"{where} has nothing under {empty[0]}")
    if not rows:
        raise ClipcodecError(f"{path} has a heading and no rows")
    cells = (cell for row in rows for cell in row.cells.values())
    if any(_COMMA_NUMBER.fullmatch(cell) and not _MAY_BE_THOUSANDS.fullmatch(cell) for cell in cells):
        return [row._replace(decimal_mark=",") for row in rows]
    return rows
