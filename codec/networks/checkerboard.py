"""The two halves of a latent map. A position is an anchor where row + column is odd."""

import torch
from torch import Tensor
from torch.nn import functional as F

NEAREST = ((-1, 0), (0, -1), (0, 1), (1, 0))
# All the anchors in the 5×5 window around a position that is not one.
WINDOW = (*NEAREST, (-2, -1), (-2, 1), (-1, -2), (-1, 2), (1, -2), (1, 2), (2, -1), (2, 1))


class Checkerboard:
    """Splits a map in two. `anchors` and `others` are each half's flat indices, in raster order."""

    def __init__(self, rows: int, columns: int, device: torch.device) -> None:
        self.rows, self.columns = rows, columns
        odd = ((torch.arange(rows)[:, None] + torch.arange(columns)) % 2).flatten()
        anchors, others = odd.nonzero()[:, 0], (1 - odd).nonzero()[:, 0]
        rank = torch.cat([anchors, others]).argsort()
        padded = F.pad(rank.view(rows, columns), (2, 2, 2, 2), value=len(anchors))
        down, right = torch.tensor(WINDOW).T + 2
        windows = padded[others[:, None] // columns + down, others[:, None] % columns + right]
        self.anchors, self.others = anchors.to(device), others.to(device)
        self._rank, self._windows = rank.to(device), windows.to(device)

    def join(self, anchors: Tensor, others: Tensor) -> Tensor:
        """Merges both halves, each (batch, positions, channels), into (batch, rows, columns, channels)."""
        both = torch.cat([anchors, others], dim=1).index_select(1, self._rank)
        return both.unflatten(1, (self.rows, self.columns))

    def windows(self, anchors: Tensor) -> Tensor:
        """Gathers the anchors of `WINDOW` around each other position, with zeros outside the map.

        The result is (batch, positions, 12, channels).
        """
        padded = F.pad(anchors, (0, 0, 0, 1))
        return padded.index_select(1, self._windows.flatten()).unflatten(1, self._windows.shape)


def take(x: Tensor, half: Tensor) -> Tensor:
    """Returns a channels-last map's values at one half's positions, as (batch, positions, channels)."""
    return x.flatten(1, 2).index_select(1, half)
