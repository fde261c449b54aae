"""Splitting a latent map into its anchors and its other positions, and joining them again."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from ..bitstream.board_indices import board_indices


class Checkerboard(NamedTuple):
    """`BoardIndices` as tensors."""

    anchors: Tensor
    others: Tensor
    ranks: Tensor
    window_ranks: Tensor

    @classmethod
    def of(cls, rows: int, columns: int, device: torch.device) -> Self:
        """Builds the board of a map of this size."""
        return cls(*(torch.tensor(indices, device=device) for indices in board_indices(rows, columns)))

    @property
    def rows(self) -> int:
        return self.ranks.shape[0]

    @property
    def columns(self) -> int:
        return self.ranks.shape[1]

    def join(self, anchors: Tensor, others: Tensor) -> Tensor:
        """Merges both halves, each (batch, positions, channels), into (batch, rows, columns, channels)."""
        return _at(torch.cat([anchors, others], dim=1), self.ranks)

    def windows(self, anchors: Tensor) -> Tensor:
        """Gathers the anchors of `WINDOW` around each other position, with zeros outside the map.

        The result is (batch, positions, 12, channels).
        """
        return _at(F.pad(anchors, (0, 0, 0, 1)), self.window_ranks)


def take(x: Tensor, half: Tensor) -> Tensor:
    """Returns a channels-last map's values at one half's positions, as (batch, positions, channels)."""
    return x.flatten(1, 2).index_select(1, half)


def _at(x: Tensor, places: Tensor) -> Tensor:
    return x.index_select(1, places.flatten()).unflatten(1, places.shape)
