"""Rectangles of a latent, and the tiles that a file cuts it into."""

from collections.abc import Callable, Iterator
from itertools import pairwise, product
from typing import NamedTuple

from ..bitstream.container import TILE_SIDE
from ..networks.config import STRIDE
from .runtime import Maps

TILE_POSITIONS = TILE_SIDE // STRIDE


class Area(NamedTuple):
    """A rectangle of latent positions."""

    top: int
    left: int
    bottom: int
    right: int

    def of(self, maps: Maps, scale: int = 1) -> Maps:
        """Returns a view of this area in channels-last maps that have `scale` values a position, each way."""
        return maps[:, scale * self.top : scale * self.bottom, scale * self.left : scale * self.right]

    def widened(self, margin: int) -> tuple["Area", "Area"]:
        """Returns the area with a margin around it, and this one's place within that."""
        top, left = max(0, self.top - margin), max(0, self.left - margin)
        inner = Area(self.top - top, self.left - left, self.bottom - top, self.right - left)
        return Area(top, left, self.bottom + margin, self.right + margin), inner


def tiles(latent: Maps) -> list[Area]:
    """Returns the tiles of a latent, in raster order."""
    starts = product(*(range(0, length, TILE_POSITIONS) for length in latent.shape[1:3]))
    return [Area(top, left, top + TILE_POSITIONS, left + TILE_POSITIONS) for top, left in starts]


def even_parts(latent: Maps, count_for: Callable[[int], int]) -> list[Area]:
    """Cuts a latent into areas of nearly one size. `count_for` says how many to make of a side's length."""

    def spans(length: int) -> Iterator[tuple[int, int]]:
        count = count_for(length)
        return pairwise(length * index // count for index in range(count + 1))

    rows, columns = map(spans, latent.shape[1:3])
    return [Area(top, left, bottom, right) for (top, bottom), (left, right) in product(rows, columns)]
