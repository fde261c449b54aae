"""What a quality means for the default model, which spans more than one network could.

The middle qualities are the network's own. Below them the picture is shrunk as well, and above them a second
network takes over: the *fine* one, which is wider and keeps pixels closer. Print has AVIF's qualities.
"""

import math
from typing import NamedTuple

import numpy as np

PLAIN_DEFAULT = 50
LOWEST_WHOLE, HIGHEST_PLAIN, LOWEST_FINE = 10, 90, 91
SMALLEST_SCALE = 0.66
# AVIF's quality for print, at the default model's 0, 50, 90 and 100.
PRINT_QUALITIES = 32, 47, 65, 90
# Print of less than this contrast gets a higher quality: so much for each halving.
FULL_CONTRAST, FOR_HALF_THE_CONTRAST = 200, 13
# The default quality at these numbers of pixels. A detector sees about a megapixel, so up to there nothing is
# shrunk. Beyond it, each pixel that the detector sees still has about one bit.
DEFAULT_QUALITIES, DEFAULT_PIXELS = (94, 90, 90, 50), (256 * 256, 384 * 384, 1_000_000, 4_000_000)
# A size grows about three times as fast with the quality at the ends, so rate control has finer rungs there.
RUNGS = [*np.arange(0, LOWEST_WHOLE, 1 / 3), *range(LOWEST_WHOLE, HIGHEST_PLAIN)]
RUNGS += [*np.linspace(HIGHEST_PLAIN, LOWEST_FINE, 10, endpoint=False), *np.linspace(LOWEST_FINE, 100, 24)]


class Route(NamedTuple):
    """Which network codes a picture, at which of its own qualities, and at what share of each side."""

    is_fine: bool
    quality: int
    scale: float = 1


def default_quality(pixels: int) -> int:
    """Returns the quality for a picture of so many pixels. Models shrink a large one, errors and all."""
    return round(np.interp(math.log(pixels), np.log(DEFAULT_PIXELS), DEFAULT_QUALITIES))


def route(quality: float) -> Route:
    """Returns how a photo is coded."""
    if quality >= LOWEST_FINE:
        return Route(True, round(np.interp(quality, (HIGHEST_PLAIN, 100), (0, 100))))
    if quality > HIGHEST_PLAIN:
        # The fine network's files start a third larger, so rate control fills that gap with the main one's.
        return Route(False, round(np.interp(quality, (HIGHEST_PLAIN, LOWEST_FINE), (HIGHEST_PLAIN, 100))))
    return Route(False, round(quality), float(np.interp(quality, (0, LOWEST_WHOLE), (SMALLEST_SCALE, 1))))


def print_quality(quality: float, contrast: float) -> int:
    """Returns AVIF's own quality, for print of this contrast."""
    for_fading = FOR_HALF_THE_CONTRAST * max(0, math.log2(FULL_CONTRAST / max(contrast, 1)))
    usual = np.interp(quality, (0, 50, HIGHEST_PLAIN, 100), PRINT_QUALITIES)
    return round(min(PRINT_QUALITIES[-1], usual + for_fading))
