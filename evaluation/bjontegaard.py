"""BD-Rate: the mean difference in bits between two codecs at equal score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import isotonic_regression

Points = Iterable[Sequence[float]]


@dataclass(frozen=True)
class BDRate:
    """`percent` is negative where the test codec needs fewer bits. Where it is None, `reason` says why."""

    percent: float | None
    overlap: tuple[float, float] | None = None
    reason: str | None = None


def bd_rate(anchor: Points, test: Points, anchor_bpp: Sequence[float] | None = None) -> BDRate:
    """Compares two curves of (bpp, score), in any order, over the scores that both reach. Higher is better.

    `anchor_bpp`, a low and a high rate, narrows that to the scores which the anchor has between them.
    """
    curves = []
    for role, points in (("anchor", anchor), ("test", test)):
        table = np.array(list(points), float).reshape(-1, 2)
        if not np.isfinite(table).all() or (table[:, 0] <= 0).any():
            return BDRate(None, reason=f"the {role} curve has a rate or a score that is not usable")
        log_rates, scores = _rising(np.log(table[:, 0]), table[:, 1])
        if len(scores) < 2:
            return BDRate(None, reason=f"the {role} curve's score does not rise with its rate")
        curves.append(PchipInterpolator(scores, log_rates))

    low, high = max(curve.x[0] for curve in curves), min(curve.x[-1] for curve in curves)
    if anchor_bpp is not None:
        scores = np.linspace(curves[0].x[0], curves[0].x[-1], 1000)
        lowest, highest = np.interp(anchor_bpp, np.exp(curves[0](scores)), scores)
        low, high = max(low, lowest), min(high, highest)
    if low >= high:
        return BDRate(None, reason="the curves share no range of scores")
    difference = (curves[1].integrate(low, high) - curves[0].integrate(low, high)) / (high - low)
    return BDRate(100 * float(np.expm1(difference)), (float(low), float(high)))


def _rising(log_rates: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares rising fit. Each run of points that dips or stays level becomes its mean point."""
    if len(scores) < 2:
        return log_rates, scores
    order = np.lexsort((-scores, log_rates))
    fit = isotonic_regression(scores[order])
    pooled = [log_rates[order[start:end]].mean() for start, end in pairwise(fit.blocks)]
    return np.array(pooled), fit.x[fit.blocks[:-1]]
