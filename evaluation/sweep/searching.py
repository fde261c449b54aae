"""Looking for the smallest files that keep the scores, over sizes and qualities, with few points."""

from bisect import bisect_left
from collections.abc import Sequence
from statistics import median

import numpy as np

from ...codec.images.reading import read_frame
from ..codecs import ImageCodec
from ..datasets import Dataset, Sample
from ..results.curves import decides_advice
from ..statistics.set_scores import score
from .judging import Contender
from .measuring import ORIGINALS, Sweep

SHORT_SIDES = (112, 160, 224, 320, 448, 640, 896, 1280, 1792)
# From one to the next, a file grows by about a quarter.
OUR_QUALITIES = (0, 4, 10, 17, 24, 31, 38, 45, 52, 60, 67, 75, 82, 90, 95, 100)
AVIF_QUALITIES = (0, 6, 12, 18, 24, 30, 36, 42, 48, 54, 60, 66, 72, 78, 84, 90)
FEW = 6  # images that tell roughly how large a setting's files are


def spread(items: Sequence, count: int) -> Sequence:
    """Returns about so many of the items, from all through them."""
    return items[:: max(1, len(items) // count)]


def usual_size(dataset: Dataset) -> tuple[float, float]:
    """Returns the median short side and the median area of a set's files."""
    sizes = [read_frame(sample.path)[0] for sample in spread(dataset.samples, 50)]
    return median(map(min, sizes)), median(width * height for width, height in sizes)


class Search:
    """Adds points to a sweep until the tolerance lies between two qualities, at the best size."""

    def __init__(self, sweep: Sweep, tolerance: float) -> None:
        self._sweep = sweep
        self._least = {name: value - tolerance for name, value in self._scores(ORIGINALS, 100).items()}
        self._sides: list[int | None] = []
        if not self._least or not all(value > 0 for value in self._least.values()):
            return
        owners = sweep.point(ORIGINALS, 100)[1]
        if all(owners[name].takes_small for name in self._least) and not sweep.dataset.view:
            largest = 0.9 * usual_size(sweep.dataset)[0]
            self._sides += [side for side in SHORT_SIDES if side < largest]
        self._sides.append(None)
        # A size that loses too much even with no coding is no use to any codec.
        while not self._keeps(_at(ORIGINALS.name, ORIGINALS.codec, self._sides[0]), 100):
            del self._sides[0]

    def _scores(self, contender: Contender, quality: int) -> dict[str, float]:
        self._sweep.measure([contender._replace(qualities=[quality])], f"{contender.name}, quality {quality}")
        point, _ = self._sweep.point(contender, quality)
        whole = np.ones((1, len(point.bpp)))
        return {
            name: score(values, whole)[0] for name, values in point.values.items() if decides_advice(name)
        }

    def _keeps(self, contender: Contender, quality: int) -> bool:
        scores = self._scores(contender, quality)
        return all(scores[name] >= least for name, least in self._least.items())

    def run(self, codec: ImageCodec, ladder: Sequence[int]) -> list[Contender]:
        """Returns a contender for each size that was tried, with the qualities that were.

        Sizes are tried from the smallest up, for as long as that finds smaller files.
        """
        tried, fewest_bytes = [], None
        for side in self._sides:
            contender = _at(codec.name, codec, side)
            end = len(ladder)
            if fewest_bytes:
                end = bisect_left(ladder, fewest_bytes, key=lambda quality: self._bytes(codec, side, quality))
            results = self._bracket(contender, ladder[:end])
            if results:
                tried.append(contender._replace(qualities=sorted(results)))
            if kept := [quality for quality, is_kept in results.items() if is_kept]:
                fewest_bytes = self._bytes(codec, side, min(kept))
            elif fewest_bytes:
                break
        return tried

    def _bracket(self, contender: Contender, ladder: Sequence[int]) -> dict[int, bool]:
        results = {}

        def keeps(quality: int) -> bool:
            if quality not in results:
                results[quality] = self._keeps(contender, quality)
            return results[quality]

        # The highest first, since one point then tells that a size is no use.
        if ladder and keeps(ladder[-1]):
            bisect_left(ladder[:-1], True, key=keeps)
        return results

    def _bytes(self, codec: ImageCodec, side: int | None, quality: int) -> int:
        dataset = self._sweep.dataset

        def size(sample: Sample) -> int:
            return codec.round_trip(dataset.image(sample, side), quality).stored

        return sum(self._sweep.side_by_side(size, zip(spread(dataset.samples, FEW))))


def _at(name: str, codec: ImageCodec, side: int | None) -> Contender:
    return Contender(f"{name} at {side} pixels" if side else name, codec, (), side)
