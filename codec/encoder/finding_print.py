"""Finding the rectangles of a picture that hold small print, whose shapes a codec must not guess at."""

import json
from typing import NamedTuple

import numpy as np
from PIL import Image
from safetensors import safe_open

from ...checkpoints import PRINT_FINDER
from ...common.errors import ClipcodecError
from ..engine.sessions import Sessions
from ..engine.spreading import spread
from ..engine.tiles import Area, even_parts, tiles
from ..networks.config import STRIDE

GRAPHS_KEY, GRAPH = "clipcodec-graphs", "print finder"
PIECE_SIDE, MARGIN = 48, 3  # in positions of 16×16 pixels, as all else here
# Print starts where the finder's logit is sure, and spreads this far through positions where it is likely.
SURE, LIKELY, SPREAD = 3.0, -1.0, 6
COST_OF_A_RECTANGLE = 40
# A picture is a page if print's rectangles are this share of its positions that are not blank.
PAGE_SHARE, BLANK_CONTRAST = 0.4, 12
# So is a chart or a screenshot, which has print, and this share of positions of one flat colour.
FLAT_SHARE = 0.55


class Block(NamedTuple):
    """A rectangle of print, and its usual contrast, in levels of 255."""

    area: Area
    contrast: float


class Print(NamedTuple):
    """A picture's print. A page is mostly that, or is drawn and not photographed, and its blocks cover it."""

    blocks: list[Block]
    is_page: bool


NO_PRINT = Print([], is_page=False)


class _FinderFile:
    def __init__(self) -> None:
        self.damaged = ClipcodecError(f"{PRINT_FINDER} is damaged: install clipcodec again")
        with safe_open(PRINT_FINDER, "numpy") as file:
            self.graphs = json.loads(file.metadata()[GRAPHS_KEY])
            self.tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


class Finder:
    """Runs the shipped print finder, on the CPU."""

    def __init__(self, threads: int | None) -> None:
        self._sessions = Sessions(_FinderFile(), threads)

    def find(self, pixels: np.ndarray) -> Print:
        """Takes uint8 RGB with channels last."""
        grey = np.asarray(Image.fromarray(pixels).convert("L"))
        grey = np.pad(grey, [(0, -length % STRIDE) for length in grey.shape], "edge")[None]
        logits = self._logits(grey)
        if not (logits > SURE).any():
            return NO_PRINT
        printed, contrast = _grown(logits > SURE, logits > LIKELY), _contrast(grey)
        # No patch is larger than a tile.
        areas = [area for tile in tiles(printed) for area in _rectangles(printed, tile)]
        is_busy = contrast > BLANK_CONTRAST
        # Print is marked a little beyond its edges, where there is no contrast to go by.
        inked = (area.of(contrast)[area.of(printed) & area.of(is_busy)] for area in areas)
        levels = [np.median(some).item() if some.size else BLANK_CONTRAST for some in inked]
        covered = sum(area.of(is_busy).sum() for area in areas)
        if np.mean(contrast == 0) >= FLAT_SHARE or covered >= PAGE_SHARE * is_busy.sum():
            return Print([Block(tile, min(levels)) for tile in tiles(printed)], is_page=True)
        return Print(list(map(Block, areas, levels)), is_page=False)

    def _logits(self, grey: np.ndarray) -> np.ndarray:
        logits = np.empty((1, grey.shape[1] // STRIDE, grey.shape[2] // STRIDE), np.float32)

        def fill(piece: Area) -> None:
            wider, inner = piece.widened(MARGIN)
            (found,) = self._sessions.run(GRAPH, [wider.of(grey, STRIDE)], wider.of(logits).shape)
            piece.of(logits)[:] = inner.of(found)

        spread(fill, even_parts(logits, lambda length: -(-length // PIECE_SIDE)), self._sessions.threads)
        return logits


def _contrast(grey: np.ndarray) -> np.ndarray:
    """The range of the levels in each position."""
    rows = grey.reshape(1, -1, STRIDE, grey.shape[2])
    highest, lowest = (
        extreme(extreme(rows, 2).reshape(1, rows.shape[1], -1, STRIDE), 3) for extreme in (np.max, np.min)
    )
    return highest - lowest


def _grown(seeds: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    for _ in range(SPREAD):
        wide = np.pad(seeds, ((0, 0), (1, 1), (1, 1)))
        wide = wide[:, :-2] | wide[:, 1:-1] | wide[:, 2:]
        seeds = allowed & (wide[:, :, :-2] | wide[:, :, 1:-1] | wide[:, :, 2:])
    return seeds


def _rectangles(marked: np.ndarray, within: Area) -> list[Area]:
    """Covers the marked positions. A rectangle is cut in two wherever the parts would cover far less."""
    rows, columns = np.nonzero(within.of(marked)[0])
    if not len(rows):
        return []
    top, left = within.top + rows.min().item(), within.left + columns.min().item()
    whole = Area(top, left, within.top + rows.max().item() + 1, within.left + columns.max().item() + 1)
    part = whole.of(marked)[0]
    (across, row), (down, column) = _best_cut(part), _best_cut(part.T)
    if min(across, down) + COST_OF_A_RECTANGLE >= part.size:
        return [whole]
    if across <= down:
        halves = whole._replace(bottom=top + row), whole._replace(top=top + row)
    else:
        halves = whole._replace(right=left + column), whole._replace(left=left + column)
    return [area for half in halves for area in _rectangles(marked, half)]


def _best_cut(marked: np.ndarray) -> tuple[int, int]:
    """The least area of an upper and a lower rectangle that cover the marks, and the row between them."""
    areas = _areas_so_far(marked) + np.append(_areas_so_far(marked[::-1])[-2::-1], 0)
    return areas.min().item(), areas.argmin().item() + 1


def _areas_so_far(marked: np.ndarray) -> np.ndarray:
    """For each row, the area that covers the marks down to it. The first row has a mark."""
    seen = np.logical_or.accumulate(marked)
    widths = marked.shape[1] - seen.argmax(1) - seen[:, ::-1].argmax(1)
    return widths * np.maximum.accumulate(np.arange(1, len(marked) + 1) * marked.any(1))
