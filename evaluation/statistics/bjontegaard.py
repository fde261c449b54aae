"""BD-Rate: the mean difference in bits between two codecs at equal score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import isotonic_regression

Points = Iterable[Sequence[float]] | np.ndarray
INTERPOLATION = "PCHIP"
NO_OVERLAP = "the curves share no range of scores"


@dataclass(frozen=True)
class BDRate:
    """The result of comparing two curves.

    `percent` is negative where the test codec needs fewer bits. Where it is None, `reason` says why.

    `overlap` is the range of scores that it covers. `score` is the BD-score: the mean gain at equal rate.
    """

    percent: float | None
    overlap: tuple[float, float] | None = None
    reason: str | None = None
    score: float | None = None
    interpolation: str = INTERPOLATION


class _Curve(NamedTuple):
    """Points in the order of their rates."""

    log_rates: np.ndarray
    scores: np.ndarray

    def part(self, which: slice | np.ndarray) -> "_Curve":
        return _Curve(self.log_rates[which], self.scores[which])


def bd_rate(anchor: Points, test: Points, anchor_bpp: Sequence[float] | None = None) -> BDRate:
    """Compares two curves of (bpp, score), in any order, over the scores that both reach. Higher is better.

    `anchor_bpp`, a low and a high rate, narrows that to the scores which the anchor has between them.
    A curve of one point is compared at that point's score.
    """
    curves = _curves(anchor, test)
    if isinstance(curves, str):
        return BDRate(None, reason=curves)
    return replace(_at_equal_score(*curves, anchor_bpp), score=_at_equal_rate(*curves, anchor_bpp))


def bd_percent(anchor: Points, test: Points, anchor_bpp: Sequence[float] | None = None) -> float | None:
    """Computes `bd_rate(...).percent` alone, which is quicker for a bootstrap."""
    curves = _curves(anchor, test)
    return None if isinstance(curves, str) else _at_equal_score(*curves, anchor_bpp).percent


def _curves(anchor: Points, test: Points) -> tuple[_Curve, _Curve] | str:
    """Both curves, or why there are none."""
    curves = []
    for role, points in (("anchor", anchor), ("test", test)):
        table = np.array(list(points), float).reshape(-1, 2)
        if not np.isfinite(table).all() or (table[:, 0] <= 0).any():
            return f"the {role} curve has a rate or a score that is not usable"
        if not len(table):
            return f"the {role} curve has no points"
        rates, places = np.unique(table[:, 0], return_inverse=True)
        scores = np.bincount(places, table[:, 1]) / np.bincount(places)
        # Rounded, so that scores which differ only by floating-point error count as level.
        curves.append(_Curve(np.log(rates), scores.round(9)))
    return _without_sampling_gap(*curves)


def _without_sampling_gap(anchor: _Curve, test: _Curve) -> tuple[_Curve, _Curve]:
    """Where one curve's points are all on the other, any gap would be the interpolation's own error."""
    low, high = max(anchor.log_rates[0], test.log_rates[0]), min(anchor.log_rates[-1], test.log_rates[-1])
    inside = [curve.part((low <= curve.log_rates) & (curve.log_rates <= high)) for curve in (anchor, test)]
    fewer, more = sorted(inside, key=lambda curve: len(curve.scores))
    if len(fewer.scores) > 1 and set(zip(*fewer, strict=True)) <= set(zip(*more, strict=True)):
        return more, more
    return anchor, test


def _at_equal_score(anchor: _Curve, test: _Curve, anchor_bpp: Sequence[float] | None) -> BDRate:
    for role, curve in (("anchor", anchor), ("test", test)):
        whole = _reaching(curve, curve.scores.min(), curve.scores.max())
        if len(curve.scores) > 1 and len(_rising(whole).scores) == 1:
            return BDRate(None, reason=f"the {role} curve's score does not rise with its rate")
    low, high = max(anchor.scores.min(), test.scores.min()), min(anchor.scores.max(), test.scores.max())
    if low > high:
        return BDRate(None, reason=NO_OVERLAP)
    fits = [_rising(_reaching(curve, low, high)) for curve in (anchor, test)]
    limits = None
    if anchor_bpp is not None:
        scores = np.linspace(fits[0].scores[0], fits[0].scores[-1], 1000)
        log_rates = _heights(fits[0].scores, fits[0].log_rates, scores)
        limits = np.interp(anchor_bpp, np.exp(log_rates), scores, left=-np.inf, right=np.inf)
    gap = _mean_gap([(fit.scores, fit.log_rates) for fit in fits], limits, _has_lone_point(anchor, test))
    if gap is None:
        return BDRate(None, reason=NO_OVERLAP)
    return BDRate(100 * float(np.expm1(gap[0])), gap[1])


def _at_equal_rate(anchor: _Curve, test: _Curve, anchor_bpp: Sequence[float] | None) -> float | None:
    gap = _mean_gap([anchor, test], np.log(anchor_bpp) if anchor_bpp else None, _has_lone_point(anchor, test))
    return None if gap is None else gap[0]


def _has_lone_point(*curves: _Curve) -> bool:
    return any(len(curve.scores) == 1 for curve in curves)


def _mean_gap(
    lines: Sequence[tuple[np.ndarray, np.ndarray]], limits: np.ndarray | None, lone_point: bool
) -> tuple[float, tuple[float, float]] | None:
    """The second line's mean height over the first, and the range of x that they share. A line is (x, y)."""
    low, high = max(x[0] for x, _ in lines), min(x[-1] for x, _ in lines)
    if limits is not None:
        low, high = max(low, limits[0]), min(high, limits[1])
    if low < high:
        first, second = (PchipInterpolator(x, y).integrate(low, high) / (high - low) for x, y in lines)
    elif low == high and lone_point:
        first, second = (_heights(x, y, np.array([low]))[0] for x, y in lines)
    else:
        return None
    return float(second - first), (float(low), float(high))


def _heights(x: np.ndarray, y: np.ndarray, at: np.ndarray) -> np.ndarray:
    return PchipInterpolator(x, y)(at) if len(x) > 1 else np.full(len(at), y[0])


def _reaching(curve: _Curve, low: float, high: float) -> _Curve:
    """The part from where the curve leaves the score `low` to where it first reaches `high`.

    Otherwise a level stretch at either end would count for more, the more qualities were measured on it.
    Points further out are kept for as long as they rise, since they tell the slope.
    """
    scores = curve.scores
    last = int(np.argmax(scores >= high))
    first = int(np.flatnonzero(scores[: last + 1] <= low).max(initial=0))
    while first > 0 and scores[first - 1] < scores[first]:
        first -= 1
    while last + 1 < len(scores) and scores[last + 1] > scores[last]:
        last += 1
    return curve.part(slice(first, last + 1))


def _rising(curve: _Curve) -> _Curve:
    """The least-squares rising fit. Each run of points that dips or stays level becomes its mean point."""
    fit = isotonic_regression(curve.scores)
    pooled = [curve.log_rates[start:end].mean() for start, end in pairwise(fit.blocks)]
    return _Curve(np.array(pooled), fit.x[fit.blocks[:-1]])
