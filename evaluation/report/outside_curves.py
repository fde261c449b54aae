"""Curves that were measured elsewhere, from a CSV file."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...common.errors import ClipcodecError
from ...common.text_files import Row, read_table
from ..results.curves import UNCOMPRESSED
from .series import MeasuredSet, Series


def add_outside_curves(sets: Sequence[MeasuredSet], path: Path) -> None:
    """Adds the points of a table with `codec`, `task`, `bpp` and `score`, and `set` if there are several."""
    points: dict[tuple[int, str, str], list[list[float]]] = {}
    spellings: dict[str, str] = {}
    for row in read_table(path, ["codec", "task", "bpp", "score"]):
        # A name that is typed in two ways is still one curve.
        typed = row.cells["codec"]
        codec = spellings.setdefault(unicodedata.normalize("NFKC", typed).casefold().rstrip("."), typed)
        points.setdefault((*_set_and_task(sets, row), codec), []).append(
            [row.number("bpp"), row.number("score")]
        )
    for (index, task, codec), some in points.items():
        curves = sets[index].tasks[task]
        if codec in curves and codec != UNCOMPRESSED:
            raise ClipcodecError(
                f"{path}: '{codec}' has a measured curve already, so give this one another name"
            )
        curves.setdefault(codec, Series(np.array([sorted(some)])))


def _set_and_task(sets: Sequence[MeasuredSet], row: Row) -> tuple[int, str]:
    matches = [
        (index, task)
        for index, one in enumerate(sets)
        if row.cells.get("set", "") in ("", one.name, one.setting.dataset)
        for task in one.tasks_starting(row.cells["task"])
    ]
    if len(matches) != 1:
        raise ClipcodecError(
            f"{row.where}: the task '{row.cells['task']}' fits {len(matches)} of the measured ones, not one"
        )
    return matches[0]
