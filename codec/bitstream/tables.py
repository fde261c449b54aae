"""Integer probability tables, and a choice among them that every machine makes alike.

Scales are computed in float64, so machines disagree on them by about 1e-14. That matters only for a scale on
the border between two tables. The encoder therefore slides all borders by a tiny shift, stored in the file,
until every scale is at least `GUARD` away from one.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from ...common.errors import ClipcodecError

TABLES = 64
SMALLEST_SCALE = 0.11  # that of the first table
TOTAL_COUNT = 2**24  # of each table
LOG_SPACING = 0.11
GUARD = 1e-9  # in table spacings, like the shift
SHIFT_UNIT, SHIFTS = 2.0**-16, 256


def scale_positions(log_scales: np.ndarray) -> np.ndarray:
    """Returns where scales fall on the ladder of tables. Table n is made for position n + 1/2."""
    positions = (log_scales - math.log(SMALLEST_SCALE)) / LOG_SPACING + 0.5
    if not np.isfinite(positions).all():
        raise ClipcodecError("the model predicted a scale that is not a number")
    return positions.clip(0.5, TABLES - 0.5)


def choose_shift(positions: Sequence[np.ndarray]) -> int:
    """Returns the smallest shift that leaves every position clear of the borders between tables."""

    def is_clear(shifted: np.ndarray) -> bool:
        return bool((np.abs(shifted - shifted.round()) >= GUARD).all())

    for shift in range(SHIFTS):
        if all(is_clear(part + shift * SHIFT_UNIT) for part in positions):
            return shift
    raise ClipcodecError("this image cannot be coded portably at this quality: try the next one")


def table_indices(positions: np.ndarray, shift: int) -> np.ndarray:
    """Returns the number of the table for each position."""
    return (positions + shift * SHIFT_UNIT).astype(np.uint8)


def exact_shares(table: int) -> np.ndarray:
    """Returns the unrounded counts of the symbols -1, 1, -2, 2, ... and last of the escape."""
    scale = SMALLEST_SCALE * math.exp(table * LOG_SPACING)
    reach = math.ceil(6 * scale) + 4
    beyond = np.array([math.erfc((n + 0.5) / scale / math.sqrt(2)) for n in range(reach + 1)])
    return TOTAL_COUNT * np.append(np.repeat(-np.diff(beyond) / 2, 2), beyond[-1])


@cache
def frequencies(table: int) -> np.ndarray:
    """Returns a table: counts that sum to `TOTAL_COUNT`, for 0, -1, 1, -2, 2, ... and last the escape."""
    others = np.maximum(exact_shares(table).round(), 1).astype(np.int64)
    return np.append(TOTAL_COUNT - others.sum(), others)
