"""Fitting the print finder, to drawn pages against plain photos."""

import json
from collections import deque
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.numpy import save
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from ...common.atomic_writes import write_atomically
from ..encoder.finding_print import GRAPH, GRAPHS_KEY
from ..networks.config import STRIDE
from ..networks.print_finder import PrintFinder
from .crops import Cropping, Crops
from .export.fitting import descend
from .export.tracing import traced
from .pages import SIDE, random_page, worn

CROP, LEARNING_RATE = 160, 3e-3
# A batch has so many crops of pages, of photos, and of the photos' parts that were lately taken for print.
PAGES, PHOTOS, MISTAKES = 7, 6, 3
STEPS_A_PAGE, MISTAKES_KEPT = 3, 3000
LEAST_COVER = 0.1  # a position with less print than this counts neither way
NOTHING = np.zeros((CROP, CROP), bool)


def fit_finder(photos: Sequence[Path], fonts: Sequence[Path], steps: int, path: Path) -> None:
    """Trains a finder from nothing, on the CPU, and writes its graph.

    What little print the photos have is taken for none, so photos of nature suit it best.
    """
    torch.manual_seed(0)
    random, mistakes = np.random.default_rng(0), deque[np.ndarray](maxlen=MISTAKES_KEPT)
    pages = _pages(photos, fonts, 1 + steps // STEPS_A_PAGE, random)
    batches = iter(Crops(photos, Cropping(CROP, PHOTOS, (0.4, 1), 0)))
    finder = PrintFinder()
    finder.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def loss_at(_: int) -> Tensor:
        plain = [_grey(crop.numpy(), random) for crop in next(batches).crops]
        again = (
            [mistakes[index] for index in random.integers(len(mistakes), size=MISTAKES)] if mistakes else []
        )
        examples = [(crop, NOTHING) for crop in plain + again]
        examples += [pages[index] for index in random.integers(len(pages), size=PAGES)]
        varied = zip(*(_varied(*example, random) for example in examples), strict=True)
        grey, printed = (torch.from_numpy(np.stack(part)) for part in varied)
        logits, cover = finder(grey), F.avg_pool2d(printed.float(), STRIDE)
        mistakes.extend(crop for crop, found in zip(plain, logits, strict=False) if found.max() > -1)
        is_clear = (cover == 0) | (cover >= LEAST_COVER)
        return 10 * F.binary_cross_entropy_with_logits(logits, (cover > 0).float(), is_clear.float())

    descend(finder, loss_at, steps, LEARNING_RATE, "print finder")
    finder.to(memory_format=torch.contiguous_format).half().float()  # pyright: ignore[reportCallIssue]
    example = torch.zeros(2, 5 * STRIDE, 7 * STRIDE, dtype=torch.uint8)
    graph, constants = traced(finder, lambda module, grey: module(grey), {"grey": example})
    write_atomically(path, save(constants, {GRAPHS_KEY: json.dumps({GRAPH: graph})}))


def _pages(
    photos: Sequence[Path], fonts: Sequence[Path], count: int, random: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Grey pages, each with its map of print."""
    crops = (crop.numpy() for batch in Crops(photos, Cropping(SIDE, 8, (0.5, 1), 0)) for crop in batch.crops)
    drawn = (random_page(crop, fonts, random) for crop in islice(crops, count))
    pages = tqdm(drawn, "drawing", count, leave=False, disable=None)
    return [(np.asarray(Image.fromarray(pixels).convert("L")), printed) for pixels, printed in pages]


def _grey(photo: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Sometimes worn, or wear alone would give a page away."""
    image = Image.fromarray(photo)
    return np.asarray((worn(image, random) if random.random() < 0.15 else image).convert("L"))


def _varied(grey: np.ndarray, printed: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    top, left = random.integers(len(grey) - CROP + 1, size=2)
    grey, printed = (part[top : top + CROP, left : left + CROP] for part in (grey, printed))
    turns = int(random.integers(4)) if random.random() < 0.2 else 0
    return np.rot90(255 - grey if random.random() < 0.3 else grey, turns), np.rot90(printed, turns)
