"""MLIC++'s four contexts. Each turns values that are already decoded into features for the next ones."""

import torch
from torch import Tensor, nn

from ...bitstream.board_indices import NEAREST, WINDOW
from ..checkerboard import Checkerboard, take
from ..convolution import MapConv
from ..layers import linear_attention, small_products


class ChannelContext(nn.Sequential):
    """MLIC++'s channel context: a convolution over the earlier slices, around each position."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(nn.Linear(inputs, width // 2), MapConv(width // 2, width, 3), nn.ReLU())


class GlobalInterContext(nn.Module):
    """MLIC++'s inter-slice global context: linear attention over the whole of the earlier slices."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, 3 * width)

    def forward(self, earlier: Tensor) -> Tensor:
        attended = linear_attention(*self.project(earlier.flatten(1, 2)).chunk(3, dim=-1))
        return attended.unflatten(1, earlier.shape[1:3])


class GlobalIntraContext(nn.Module):
    """MLIC++'s intra-slice global context: linear attention over this slice's anchors.

    Queries and keys come from the previous slice, which is known at every position.
    """

    def __init__(self, previous_inputs: int, inputs: int, width: int) -> None:
        super().__init__()
        self.match = nn.Linear(previous_inputs, 2 * width)
        self.values = nn.Linear(inputs, width)

    def forward(self, previous: Tensor, anchors: Tensor, board: Checkerboard) -> Tensor:
        queries, keys = self.match(previous).chunk(2, dim=-1)
        return linear_attention(take(queries, board.others), take(keys, board.anchors), self.values(anchors))


class LocalContext(nn.Module):
    """MLIC++'s local context: the four nearest anchors form a query over all twelve in a 5×5 window."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.values = nn.Linear(inputs, width // 2)
        self.query = nn.Linear(len(NEAREST) * width // 2, width // 2)
        self.position_bias = nn.Parameter(torch.zeros(len(WINDOW)))
        self.fuse = nn.Linear((len(NEAREST) + 1) * width // 2, width)

    def forward(self, anchors: Tensor, board: Checkerboard) -> Tensor:
        # The values serve as keys too: with one head, the query's projection absorbs a key's.
        window = board.windows(self.values(anchors))
        nearest = window[:, :, : len(NEAREST)].flatten(2)
        logits = small_products(window, self.query(nearest)[..., None])[..., 0] * window.shape[-1] ** -0.5
        weights = (logits + self.position_bias).softmax(-1).to(window.dtype)
        return self.fuse(torch.cat([nearest, small_products(weights[:, :, None], window)[:, :, 0]], dim=-1))
