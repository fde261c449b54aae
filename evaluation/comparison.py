"""The BD-Rate table, with paired bootstrap intervals over images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .bjontegaard import BDRate, bd_rate
from .results import Curve

RESAMPLES = 1000
FEWEST_DEFINED = 0.95
COLUMNS = ("Task", "Codec", "BD-Rate", "95% interval", "Over scores")


@dataclass(frozen=True)
class Comparison:
    task: str
    codec: str
    result: BDRate
    interval: tuple[float, float] | None

    def cells(self) -> tuple[str, ...]:
        """The text under each of `COLUMNS`."""
        if self.result.overlap is None:
            return self.task, self.codec, "undefined", "", self.result.reason or ""
        interval = "{:+.1f}% to {:+.1f}%".format(*self.interval) if self.interval else "undefined"
        overlap = "{:.1f} to {:.1f}".format(*self.result.overlap)
        return self.task, self.codec, f"{self.result.percent:+.1f}%", interval, overlap


def compare(anchor: Curve, test: Curve, task: str, anchor_bpp: Sequence[float] | None = None) -> Comparison:
    anchors, tests = anchor.per_image(task), test.per_image(task)
    random, images = np.random.default_rng(0), len(anchor.ids)
    percents = []
    for _ in range(RESAMPLES):
        # Both codecs get the same draw of images.
        counts = np.bincount(random.integers(images, size=images), minlength=images)
        percent = bd_rate(anchors @ counts / images, tests @ counts / images, anchor_bpp).percent
        if percent is not None:
            percents.append(percent)
    interval = None
    if images > 1 and len(percents) >= FEWEST_DEFINED * RESAMPLES:
        low, high = np.percentile(percents, [2.5, 97.5]).tolist()
        interval = low, high
    return Comparison(task, test.codec, bd_rate(anchor.means(task), test.means(task), anchor_bpp), interval)
