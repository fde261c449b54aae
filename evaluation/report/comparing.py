"""BD-Rate with paired bootstrap intervals, and the lowest quality within a tolerance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..results.curves import UNCOMPRESSED
from ..statistics.bjontegaard import BDRate, bd_percent, bd_rate
from .series import Series

AVIF_TUNES, OTHER_ANCHORS = ("avif", "avif-ssim", "avif-psnr"), ("jxl", "webp", "jpeg")
FEWEST_DEFINED = 0.95
STALE = "measured with another version of the judge or the labels: evaluate this codec again"


@dataclass(frozen=True)
class Comparison:
    """A BD-Rate and its 95% interval, if enough draws have one."""

    result: BDRate
    interval: tuple[float, float] | None = None


def comparable(first: Series, second: Series) -> bool:
    """Tells whether two curves were scored by the same judge, on the same labels."""
    return None in (first.version, second.version) or first.version == second.version


def compare(anchor: Series, test: Series, anchor_bpp: Sequence[float] | None = None) -> Comparison:
    """Computes the BD-Rate of `test` against `anchor`, on the whole set and on each draw."""
    if not comparable(anchor, test):
        return Comparison(BDRate(None, reason=STALE))
    # One codec at two choices of qualities is one curve, and only interpolation could tell them apart.
    if anchor.codec_version and anchor.codec_version == test.codec_version:
        test = anchor
    result = bd_rate(anchor.points, test.points, anchor_bpp)
    # Both codecs get the same draws of images. A curve from outside has none.
    draws = list(zip(anchor.draws[1:], test.draws[1:], strict=False)) if result.percent is not None else []
    percents = [percent for pair in draws if (percent := bd_percent(*pair, anchor_bpp)) is not None]
    if not draws or len(percents) < FEWEST_DEFINED * len(draws):
        return Comparison(result)
    low, high = np.percentile(percents, [2.5, 97.5]).tolist()
    return Comparison(result, (low, high))


def default_anchor(codecs: Mapping[str, Series], anchor_bpp: Sequence[float] | None) -> str | None:
    """Chooses the AVIF tune that needs the fewest bits on this task, or else the best known codec."""
    tunes = [name for name in AVIF_TUNES if name in codecs]
    if not tunes:
        return next(
            (name for name in (*OTHER_ANCHORS, *codecs) if name in codecs and name != UNCOMPRESSED), None
        )
    first = codecs[tunes[0]]
    usable = [name for name in tunes if comparable(first, codecs[name])]
    return min(usable, key=lambda name: bd_percent(first.points, codecs[name].points, anchor_bpp) or 0)


def lowest_within(series: Series, uncompressed: Series, tolerance: float) -> int | None:
    """Returns the index of the lowest quality from which no score is over `tolerance` below uncompressed."""
    too_low = np.flatnonzero(~(series.points[:, 1] >= uncompressed.points[0, 1] - tolerance))
    lowest = int(too_low.max(initial=-1)) + 1
    return lowest if lowest < len(series.points) else None
