"""The global and the local contexts. Those of a slice's second half are computed for that half alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..checkerboard import Checkerboard, take
from ..convolution import MapConv
from ..layers import linear_attention
from .blocks import SLICE, Chain

CONTEXT, HIDDEN = 2 * SLICE, 4 * SLICE
WINDOW, HEADS, SHUT_OUT = 5, 2, -100.0


class GlobalContext(nn.Module):
    """The layers that MLIC++'s two global contexts have in common."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.queries, self.keys, self.values = (
            nn.Sequential(nn.Linear(inputs, inputs), MapConv(inputs, inputs, 3, groups=inputs))
            for _ in range(3)
        )
        self.spread = MapConv(inputs, width, 5)
        self.refine = Chain(
            nn.Linear(width, HIDDEN), MapConv(HIDDEN, HIDDEN, 3, groups=HIDDEN), nn.Linear(HIDDEN, CONTEXT)
        )


class GlobalInterContext(GlobalContext):
    """MLIC++'s inter-slice global context: linear attention over the whole of the earlier slices."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, 3 * SLICE)
        self.skip = nn.Linear(3 * SLICE, CONTEXT)

    def forward(self, earlier: Tensor) -> Tensor:
        parts = (project(earlier).flatten(1, 2) for project in (self.queries, self.keys, self.values))
        attended = linear_attention(*parts, heads=earlier.shape[-1] // SLICE)
        x = self.spread(attended.unflatten(1, earlier.shape[1:3]))
        return self.skip(x) + self.refine(x)


class GlobalIntraContext(GlobalContext):
    """MLIC++'s intra-slice global context: this slice's anchors, matched by the previous slice."""

    def __init__(self) -> None:
        super().__init__(SLICE, CONTEXT)

    def forward(self, previous: Tensor, anchors: Tensor, board: Checkerboard) -> Tensor:
        nothing = torch.zeros_like(anchors)
        attended = linear_attention(
            take(self.queries(board.join(nothing, take(previous, board.others))), board.others),
            take(self.keys(board.join(take(previous, board.anchors), nothing)), board.anchors),
            take(self.values(board.join(anchors, nothing)), board.anchors),
        )
        x = self.spread(board.join(nothing, attended))
        return take(x + self.refine(x), board.others)


class LocalContext(nn.Module):
    """MLIC++'s local context: checkerboard attention among the 25 cells around each position."""

    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.project = nn.LayerNorm(SLICE), nn.Linear(SLICE, 3 * SLICE)
        self.position_bias = nn.Parameter(torch.zeros((2 * WINDOW - 1) ** 2, HEADS))
        self.fuse, self.mix = nn.Linear(WINDOW**2 * SLICE, CONTEXT), nn.Linear(CONTEXT, CONTEXT)
        self.last_norm = nn.LayerNorm(CONTEXT)
        self.refine = Chain(nn.Linear(CONTEXT, HIDDEN), nn.Linear(HIDDEN, CONTEXT))

    def forward(self, anchors: Tensor, board: Checkerboard) -> Tensor:
        projected = self.project(self.first_norm(board.join(anchors, torch.zeros_like(anchors))))
        # Neighbouring channels belong to different heads.
        by_head = projected.unflatten(-1, (3, -1, HEADS)).mT.flatten(3)
        queries, keys, values = _windows(by_head, board).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        ones = torch.ones_like(anchors[..., :1])
        is_anchor = _windows(board.join(ones, 0 * ones), board)[:, None]
        bias = self._bias() + SHUT_OUT * (1 - is_anchor * is_anchor.mT)
        attended = F.scaled_dot_product_attention(queries, keys, values, bias.to(queries.dtype))
        x = self.mix(self.fuse(attended.transpose(1, 2).reshape(*anchors.shape[:2], -1)))
        return x + self.refine(self.last_norm(x))

    def _bias(self) -> Tensor:
        cells = torch.arange(WINDOW**2, device=self.position_bias.device)
        places = cells // WINDOW * (2 * WINDOW - 1) + cells % WINDOW
        return self.position_bias.T[:, places[:, None] - places + len(self.position_bias) // 2]


def _windows(x: Tensor, board: Checkerboard) -> Tensor:
    """Shaped (batch × other positions, cells, channels), and zero outside the map."""
    padded = F.pad(x, (0, 0, *[WINDOW // 2] * 4))
    pitch, cells = padded.shape[2], torch.arange(WINDOW**2, device=x.device)
    corners = board.others // board.columns * pitch + board.others % board.columns
    places = corners[:, None] + cells // WINDOW * pitch + cells % WINDOW
    return take(padded, places.flatten()).view(-1, WINDOW**2, x.shape[-1])
