"""Finding the quality whose file just fits a budget."""

import math
from collections.abc import Callable

import numpy as np

from ..bitstream.container import OVERHEAD
from ..engine.tiled_network import TiledNetwork

CLOSE_ENOUGH = 0.95
AIM = (1 + CLOSE_ENOUGH) / 2  # of the budget
# What the shipped models give on an average photo: the rate at quality 0, and its growth a step.
LOWEST_BPP, USUAL_SLOPE = 0.052, 0.031
FLATTEST_SLOPE = 0.004
# A sample is one block from each square of this many a side. Its joins cost bits.
BLOCK, SAMPLED_ONE_IN, COST_OF_JOINS = 32, 2.5, 1.4


def search(budget: float, guess: float, encode: Callable[[int], bytes], rungs: int = 101) -> bytes:
    """Returns a file within 5% below `budget` bytes, where a quality gives one. If none fits, the smallest.

    `encode` takes a quality below `rungs`. The logarithm of the size is nearly a line in it, so secants from
    `guess` take few tries.
    """
    # The highest quality that is known to fit, and the lowest that is known not to.
    fitting, too_large = -1, rungs
    files, slope, before = {}, USUAL_SLOPE, None
    while too_large - fitting > 1:
        quality = min(max(round(guess), fitting + 1), too_large - 1)
        files[quality] = encode(quality)
        size = len(files[quality])
        if CLOSE_ENOUGH * budget <= size <= budget:
            return files[quality]
        if size <= budget:
            fitting = quality
        else:
            too_large = quality
        if before is not None:
            slope = max(FLATTEST_SLOPE, math.log(size / len(files[before])) / (quality - before))
        guess, before = _towards(budget, quality, size, slope), quality
    return files[max(fitting, 0)]


def _towards(budget: float, quality: int, size: float, slope: float = USUAL_SLOPE) -> float:
    return quality + math.log(budget * AIM / size) / slope


def first_guess(budget: float, network: TiledNetwork, pixels: np.ndarray) -> float:
    """Returns a quality, from a mosaic of a sixth of the image, coded as would suit an average photo."""
    quality = min(max(round(_towards(budget, 0, LOWEST_BPP * pixels[..., 0].size / 8)), 0), 100)
    sample = pixels
    for axis, length in enumerate(pixels.shape[:2]):
        if count := round(length / BLOCK / SAMPLED_ONE_IN):
            starts = ((np.arange(count) + 0.5) * length / count - BLOCK / 2).astype(int)
            sample = sample.take((starts[:, None] + np.arange(BLOCK)).flatten(), axis)
    (streams,) = network.write(network.analyse(sample[None], [quality]), [quality])
    size = sum(map(len, streams)) * pixels.size / sample.size
    return _towards(budget, quality, size / COST_OF_JOINS + OVERHEAD)
