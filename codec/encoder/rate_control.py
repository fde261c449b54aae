"""Finding the quality whose file just fits a budget."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from ..bitstream.container import OVERHEAD
from ..engine.runtime import Maps
from ..engine.tiled_network import TiledNetwork

CLOSE_ENOUGH = 0.95
AIM = (1 + CLOSE_ENOUGH) / 2  # of the budget
# What the shipped models give on an average photo: the rate at quality 0, and its growth a step.
LOWEST_BPP, USUAL_SLOPE = 0.052, 0.031
FLATTEST_SLOPE = 0.004
# A sample is one block from each square of this many a side. Its joins cost bits.
BLOCK, SAMPLED_ONE_IN, COST_OF_JOINS = 32, 2.5, 1.4
# One analysis serves qualities this near to its own about as well as theirs would.
NEARBY_QUALITIES = 12


def file_within(
    budget: float,
    network: TiledNetwork,
    pixels: np.ndarray,
    analyse: Callable[[int], Maps],
    write: Callable[[Maps, int], bytes],
) -> bytes:
    """Returns a file of `pixels` that just fits `budget` bytes, or else the smallest one.

    `analyse` gives the latent for a quality, and `write` makes a file of a latent, at a quality.
    """
    analysed, latest = cache(analyse), None

    def encode(quality: int) -> bytes:
        nonlocal latest
        # The smallest file is the same however the search came to it.
        if latest is None or not quality or abs(latest - quality) > NEARBY_QUALITIES:
            latest = quality
        return write(analysed(latest), quality)

    return search(budget, _first_guess(budget, network, pixels), encode)


def search(budget: float, guess: float, encode: Callable[[int], bytes]) -> bytes:
    """Returns a file within 5% below `budget` bytes, where a quality gives one. If none fits, the smallest.

    The logarithm of the size is nearly a line in the quality, so secants from `guess` take few tries.
    """
    # The highest quality that is known to fit, and the lowest that is known not to.
    fitting, too_large = -1, 101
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


def _first_guess(budget: float, network: TiledNetwork, pixels: np.ndarray) -> float:
    """From a mosaic of a sixth of the image, coded at the quality that would suit an average photo."""
    quality = min(max(round(_towards(budget, 0, LOWEST_BPP * pixels[..., 0].size / 8)), 0), 100)
    sample = pixels
    for axis, length in enumerate(pixels.shape[:2]):
        if count := round(length / BLOCK / SAMPLED_ONE_IN):
            starts = ((np.arange(count) + 0.5) * length / count - BLOCK / 2).astype(int)
            sample = sample.take((starts[:, None] + np.arange(BLOCK)).flatten(), axis)
    (streams,) = network.write(network.analyse(sample[None], [quality]), [quality])
    size = sum(map(len, streams)) * pixels.size / sample.size
    return _towards(budget, quality, size / COST_OF_JOINS + OVERHEAD)
