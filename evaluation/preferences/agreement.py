"""How well measures agree with votes or opinions, with intervals from a bootstrap over references."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import optimize, special, stats

from ...common.errors import ClipcodecError
from ..similarity.cached_scores import Compared
from .opinion_sets import Opinion
from .pcmp_layout import Pair

RESAMPLES = 500
STATISTICS = ("accuracy", "SRCC", "KRCC", "PLCC")


class Judgements:
    """Labels that a measure can be tested against.

    Pairs give a vote for the gap between two scores. Opinions give a value for each score.
    """

    def __init__(self, labels: Sequence[Pair] | Sequence[Opinion]) -> None:
        self._by_reference: dict[Path, list[Pair | Opinion]] = {}
        self.files: list[Compared] = []
        for label in labels:
            self._by_reference.setdefault(label.reference, []).append(label)
            judged = [label.first, label.second] if isinstance(label, Pair) else [label.distorted]
            self.files += [(label.reference, path) for path in judged]
        if len(labels) < 4 or len({_verdict(label) for label in labels}) < 2:
            raise ClipcodecError("a benchmark needs four labels or more, and not all alike")
        kind = "pairs" if isinstance(labels[0], Pair) else "scored images"
        self.summary = f"{len(labels):,} {kind} of {len(self._by_reference)} references"

    def agreement(self, scores: Mapping[Compared, float]) -> dict[str, list[float]]:
        """Returns each statistic and the ends of its 95% interval. Higher `scores` are better."""
        predicted, wanted, right = zip(
            *(_observations(some, scores) for some in self._by_reference.values()), strict=True
        )
        logistic = _fit_logistic(np.concatenate(predicted), np.concatenate(wanted))
        random, count = np.random.default_rng(0), len(predicted)
        rows = []
        with warnings.catch_warnings(action="ignore"):
            for draw in [range(count), *random.integers(count, size=(RESAMPLES, count))]:
                x, y, hits = (
                    np.concatenate([part[index] for index in draw]) for part in (predicted, wanted, right)
                )
                rows.append(
                    [
                        100 * hits.mean(),
                        stats.spearmanr(x, y)[0],
                        stats.kendalltau(x, y)[0],
                        np.corrcoef(_logistic(logistic, x), y)[0, 1],
                    ]
                )
            table = np.vstack([rows[0], np.nanpercentile(rows[1:], [2.5, 97.5], axis=0)])
        return dict(zip(STATISTICS, table.T.tolist(), strict=True))


def _verdict(label: Pair | Opinion) -> float:
    return label.vote if isinstance(label, Pair) else label.score


def _observations(
    labels: Sequence[Pair | Opinion], scores: Mapping[Compared, float]
) -> tuple[np.ndarray, ...]:
    """For one reference: what the measure says, what the labels say, and which pairs are ranked rightly."""
    predicted = np.array(
        [
            scores[label.reference, label.first] - scores[label.reference, label.second]
            if isinstance(label, Pair)
            else scores[label.reference, label.distorted]
            for label in labels
        ]
    )
    wanted = np.array([_verdict(label) for label in labels])
    if isinstance(labels[0], Pair):
        gaps, preferences = predicted, wanted - 0.5
    else:
        first, second = np.array(list(combinations(range(len(labels)), 2)), int).reshape(-1, 2).T
        gaps, preferences = predicted[first] - predicted[second], wanted[first] - wanted[second]
    # Tied labels are left out, and a tied measure is half right.
    return predicted, wanted, (0.5 + 0.5 * np.sign(gaps * preferences))[preferences != 0]


def _logistic(parameters: np.ndarray, x: np.ndarray) -> np.ndarray:
    low, high, middle, slope = parameters
    return low + (high - low) * special.expit((x - middle) * slope)


def _fit_logistic(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    start = [y.min(), y.max(), x.mean(), 1 / (x.std() or 1)]
    return optimize.least_squares(lambda parameters: _logistic(parameters, x) - y, start, x_scale="jac").x
