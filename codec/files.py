"""Finding inputs, and writing outputs whole or not at all."""

import codecs
import csv
import hashlib
import io
import math
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from ..checkpoints.errors import ClipcodecError


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Matching files at any depth, sorted. Hidden ones, such as macOS's `._a.jpg`, are left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{_mark(path)}.{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(paths: Collection[Path]) -> None:
    """Those that a killed process left while it wrote any of `paths`."""
    marks = {(path.parent, _mark(path)) for path in paths}
    for folder in {path.parent for path in paths}:
        for partial in folder.glob(".*.*.partial"):
            if (folder, partial.name.split(".")[1]) in marks:
                partial.unlink(missing_ok=True)


def _mark(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


def read_text(path: Path) -> str:
    """UTF-8 with or without a byte-order mark, or UTF-16 with one, as Windows saves them."""
    data = path.read_bytes()
    try:
        return data.decode(
            "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        raise ClipcodecError(f"{path} is not UTF-8 text: save it as that") from error


def read_lines(path: Path) -> list[str]:
    """Without blank lines or surrounding space."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


class Row(NamedTuple):
    """A line of a table, by lower-case column names."""

    where: str
    cells: dict[str, str]

    def number(self, column: str) -> float:
        try:
            # Spreadsheets in much of the world write a decimal comma.
            number = float(self.cells[column].replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ClipcodecError(f"{self.where}: '{self.cells[column]}' under {column} is not a number")
        return number


def read_table(path: Path, columns: Collection[str]) -> list[Row]:
    """A CSV with a heading that has `columns`. Commas, semicolons or tabs may separate them."""
    text = read_text(path).strip()
    separator = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    heading = [name.strip().lower() for name in next(reader, [])]
    if missing := [column for column in columns if column not in heading]:
        raise ClipcodecError(f"{path} has no column '{missing[0]}': its heading is {', '.join(heading)}")
    rows = []
    for line in reader:
        if any(cells := [cell.strip() for cell in line]):
            where = f"{path}, line {reader.line_num}"
            if len(cells) < len(heading) or any(cells[len(heading) :]):
                raise ClipcodecError(f"{where} has {len(cells)} cells under {len(heading)} columns")
            rows.append(Row(where, dict(zip(heading, cells, strict=False))))
    return rows
