"""Rectangles of a latent, and the tiles that a file cuts it into."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from torch import Tensor

from ..bitstream.container import TILE_SIDE
from ..networks.config import STRIDE


class Area(NamedTuple):
    """A rectangle of latent positions."""

    top: int
    left: int
    bottom: int
    right: int

    def of(self, maps: Tensor, scale: int = 1) -> Tensor:
        """Returns a view of this area in channels-last maps that have `scale` values a position, each way."""
        return maps[:, scale * self.top : scale * self.bottom, scale * self.left : scale * self.right]

    def widened(self, margin: int) -> tuple["Area", "Area"]:
        """Returns the area with a margin around it, and this one's place within that."""
        top, left = max(0, self.top - margin), max(0, self.left - margin)
        inner = Area(self.top - top, self.left - left, self.bottom - top, self.right - left)
        return Area(top, left, self.bottom + margin, self.right + margin), inner


def tiles(latent: Tensor) -> Iterator[Area]:
    """Yields the tiles of a latent, in raster order."""
    side = TILE_SIDE // STRIDE
    for top, left in product(*(range(0, length, side) for length in latent.shape[1:3])):
        yield Area(top, left, top + side, left + side)
