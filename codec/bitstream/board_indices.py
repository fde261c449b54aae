"""Where the two halves of a latent map lie. A position is an anchor where row + column is odd."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

NEAREST = ((-1, 0), (0, -1), (0, 1), (1, 0))
# All the anchors in the 5×5 window around a position that is not one.
WINDOW = (*NEAREST, (-2, -1), (-2, 1), (-1, -2), (-1, 2), (1, -2), (1, 2), (2, -1), (2, 1))


class BoardIndices(NamedTuple):
    """`anchors` and `others` are each half's flat indices, in raster order.

    `ranks` is each position's place among the anchors and then the others, shaped (rows, columns). `windows`
    has the ranks of `WINDOW` around each other position, and the count of anchors outside the map.
    """

    anchors: np.ndarray
    others: np.ndarray
    ranks: np.ndarray
    windows: np.ndarray


@lru_cache(16)
def board_indices(rows: int, columns: int) -> BoardIndices:
    """Returns the indices of a map of this size. They are shared, so do not change them."""
    odd = (np.arange(rows)[:, None] + np.arange(columns)) % 2
    anchors, others = np.flatnonzero(odd), np.flatnonzero(1 - odd)
    ranks = np.concatenate([anchors, others]).argsort().reshape(rows, columns)
    down, right = np.transpose(WINDOW) + 2
    padded = np.pad(ranks, 2, constant_values=len(anchors))
    windows = padded[others[:, None] // columns + down, others[:, None] % columns + right]
    return BoardIndices(*(np.ascontiguousarray(x, np.int64) for x in (anchors, others, ranks, windows)))
