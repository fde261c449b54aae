"""Finding the quality whose file just fits a budget."""

import math
from collections.abc import Callable

CLOSE_ENOUGH = 0.95
# What the shipped models give on an average photo: the rate at quality 0, and its growth a step.
LOWEST_BPP, USUAL_SLOPE = 0.052, 0.031
FLATTEST_SLOPE = 0.004


def largest_within(budget: float, area: int, encode: Callable[[int], bytes]) -> bytes:
    """A file within 5% below `budget` bytes, where a quality gives one. If none fits, the smallest.

    The logarithm of the size is nearly a line in the quality, so a secant search takes few tries.
    """
    aim = math.log(budget * (1 + CLOSE_ENOUGH) / 2)
    quality, log_size, slope = 0, math.log(LOWEST_BPP * area / 8), USUAL_SLOPE
    fitting, too_large, files = -1, 101, {}
    while too_large - fitting > 1:
        tried = min(max(round(quality + (aim - log_size) / slope), fitting + 1), too_large - 1)
        size = len(files.setdefault(tried, encode(tried)))
        if CLOSE_ENOUGH * budget <= size <= budget:
            return files[tried]
        fitting, too_large = (tried, too_large) if size <= budget else (fitting, tried)
        if len(files) > 1:
            slope = max(FLATTEST_SLOPE, (math.log(size) - log_size) / (tried - quality))
        quality, log_size = tried, math.log(size)
    return files[max(fitting, 0)]
