"""BD-Rate: the mean difference in bits between two codecs at equal score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import isotonic_regression

Points = Iterable[Sequence[float]] | np.ndarray


@dataclass(frozen=True)
class BDRate:
    """`percent` is negative where the test codec needs fewer bits. Where it is None, `reason` says why.

    `overlap` is the range of scores that it covers. `score` is the BD-score: the mean gain at equal rate.
    """

    percent: float | None
    overlap: tuple[float, float] | None = None
    reason: str | None = None
    score: float | None = None


def bd_rate(anchor: Points, test: Points, anchor_bpp: Sequence[float] | None = None) -> BDRate:
    """Compares two curves of (bpp, score), in any order, over the scores that both reach. Higher is better.

    `anchor_bpp`, a low and a high rate, narrows that to the scores which the anchor has between them.
    """
    fits = _fits(anchor, test)
    if isinstance(fits, str):
        return BDRate(None, reason=fits)
    result = _at_equal_score(fits, anchor_bpp)
    gain = None
    if all((np.diff(log_rates) > 0).all() for log_rates, _ in fits):
        gain = _mean_gap(
            [PchipInterpolator(*fit) for fit in fits], np.log(anchor_bpp) if anchor_bpp else None
        )
    return replace(result, score=gain and gain[0])


def bd_percent(anchor: Points, test: Points, anchor_bpp: Sequence[float] | None = None) -> float | None:
    """`bd_rate(...).percent` alone, for a bootstrap."""
    fits = _fits(anchor, test)
    return None if isinstance(fits, str) else _at_equal_score(fits, anchor_bpp).percent


def _fits(anchor: Points, test: Points) -> list[tuple[np.ndarray, np.ndarray]] | str:
    """Each curve's log rates and scores, or why there are none."""
    fits = []
    for role, points in (("anchor", anchor), ("test", test)):
        table = np.array(list(points), float).reshape(-1, 2)
        if not np.isfinite(table).all() or (table[:, 0] <= 0).any():
            return f"the {role} curve has a rate or a score that is not usable"
        fits.append(_rising(np.log(table[:, 0]), table[:, 1]))
        if len(fits[-1][1]) < 2:
            return f"the {role} curve's score does not rise with its rate"
    return fits


def _at_equal_score(fits: list[tuple[np.ndarray, np.ndarray]], anchor_bpp: Sequence[float] | None) -> BDRate:
    curves, limits = [PchipInterpolator(scores, log_rates) for log_rates, scores in fits], None
    if anchor_bpp is not None:
        scores = np.linspace(curves[0].x[0], curves[0].x[-1], 1000)
        limits = np.interp(anchor_bpp, np.exp(curves[0](scores)), scores)
    if (gap := _mean_gap(curves, limits)) is None:
        return BDRate(None, reason="the curves share no range of scores")
    return BDRate(100 * float(np.expm1(gap[0])), gap[1])


def _mean_gap(
    curves: list[PchipInterpolator], limits: np.ndarray | None
) -> tuple[float, tuple[float, float]] | None:
    """The second curve's mean height over the first, and the range that they share."""
    low, high = max(curve.x[0] for curve in curves), min(curve.x[-1] for curve in curves)
    if limits is not None:
        low, high = max(low, limits[0]), min(high, limits[1])
    if low >= high:
        return None
    return float(curves[1].integrate(low, high) - curves[0].integrate(low, high)) / float(high - low), (
        float(low),
        float(high),
    )


def _rising(log_rates: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares rising fit. Each run of points that dips or stays level becomes its mean point."""
    if len(scores) < 2:
        return log_rates, scores
    order = np.lexsort((-scores, log_rates))
    # Rounded, so that scores which differ only by floating-point error count as level.
    fit = isotonic_regression(scores[order].round(9))
    pooled = [log_rates[order[start:end]].mean() for start, end in pairwise(fit.blocks)]
    return np.array(pooled), fit.x[fit.blocks[:-1]]
