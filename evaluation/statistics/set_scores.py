"""From each image's evidence to a set's score, for many bootstrap draws at once.

Evidence is a number, to be averaged, or `{rule: tally}` for a score that is no mean over images.
`weights` is shaped (draws, images), and says how often each draw holds each image.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

Evidence = float | dict[str, Any]
DRAWS_AT_ONCE = 256


def score(evidence: Sequence[Any], weights: np.ndarray) -> np.ndarray:
    """Returns the set's score for each draw. It is NaN where a draw holds nothing to score."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if not isinstance(evidence[0], dict):
            return weights @ np.array(evidence, float) / weights.sum(1)
        (rule,) = evidence[0]
        return 100 * RULES[rule]([image[rule] for image in evidence], weights)


def _ratio(tallies: Sequence[Sequence[float]], weights: np.ndarray) -> np.ndarray:
    above, below = (weights @ np.array(tallies, float)).T
    return above / below


def _auc(tallies: Sequence[Sequence[Sequence[float]]], weights: np.ndarray) -> np.ndarray:
    """A tally has each question's score and truth. This is how often a true one outscores a false one."""
    scores, truths, images = np.array(
        [(*one, image) for image, tally in enumerate(tallies) for one in tally]
    ).T
    order = scores.argsort()
    _, ties = np.unique(scores[order], return_index=True)
    copies = weights[:, images[order].astype(int)]
    true, false = (np.add.reduceat(copies * (truths[order] == kind), ties, axis=1) for kind in (1, 0))
    return (true * (false.cumsum(1) - false / 2)).sum(1) / true.sum(1) / false.sum(1)


def _mean_of_defined(by_class: Sequence[np.ndarray], draws: int) -> np.ndarray:
    table = np.reshape(by_class, (-1, draws))
    return np.nansum(table, axis=0) / np.isfinite(table).sum(0)


def _mean_iou(tallies: Sequence[dict[str, Sequence[int]]], weights: np.ndarray) -> np.ndarray:
    """A tally has each class's intersection and union. As in VOC, only classes that the labels hold count."""
    by_class = []
    for name in sorted(set().union(*tallies)):
        counts = np.array([tally.get(name, (0, 0, 0)) for tally in tallies], float)
        shared, either, true = (weights @ counts).T
        by_class.append(np.where(true > 0, shared / either, np.nan))
    return _mean_of_defined(by_class, len(weights))


def _mean_ap(
    thresholds: int, recalls: int | None, tallies: Sequence[dict[str, Any]], weights: np.ndarray
) -> np.ndarray:
    """A tally has each class's number of objects and its detections.

    A detection is its confidence and two masks, with a bit for each IoU threshold: matched, and ignored.
    """
    objects, detections = defaultdict(lambda: np.zeros(len(tallies))), defaultdict(list)
    for image, tally in enumerate(tallies):
        for name, (count, found) in tally.items():
            objects[name][image] = count
            detections[name] += [(*detection, image) for detection in found]
    by_class = []
    for name, counts in objects.items():
        if counts.any():
            table = np.array(detections[name]).reshape(-1, 4)
            matched, ignored, images = table[np.argsort(-table[:, 0], kind="stable"), 1:].astype(int).T
            parts = np.split(weights, range(DRAWS_AT_ONCE, len(weights), DRAWS_AT_ONCE))
            each = [
                _ap(part[:, images], matched, ignored, part @ counts, thresholds, recalls) for part in parts
            ]
            by_class.append(np.concatenate(each))
    return _mean_of_defined(by_class, len(weights))


def _ap(
    copies: np.ndarray,
    matched: np.ndarray,
    ignored: np.ndarray,
    objects: np.ndarray,
    thresholds: int,
    recalls: int | None,
) -> np.ndarray:
    """One class's AP. `copies` is shaped (draws, detections), the most confident first."""
    so_far, total = copies.cumsum(1), np.zeros(len(copies))
    for bit in 1 << np.arange(thresholds):
        hits, skipped = np.flatnonzero(matched & ~ignored & bit), np.flatnonzero(ignored & bit)
        # Recall rises only at a hit, so the curve is needed only there.
        found = copies[:, hits].cumsum(1, dtype=float)
        skipped_so_far = np.pad(copies[:, skipped].cumsum(1), ((0, 0), (1, 0)))
        counted = so_far[:, hits] - skipped_so_far[:, np.searchsorted(skipped, hits)]
        precision = found / np.maximum(counted, 1)
        # AP takes the best precision at this recall or any higher one.
        best_later = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = found / objects[:, None]
        if recalls:
            # COCO and VOC2007 sample the curve at fixed recalls, so count those that have been passed.
            reached = np.searchsorted(np.linspace(0, 1, recalls), reached, side="right") / recalls
        total += (best_later * np.diff(reached, prepend=0)).sum(1)
    return np.where(objects > 0, total / thresholds, np.nan)


RULES: dict[str, Callable[[Any, np.ndarray], np.ndarray]] = {
    "ratio": _ratio,
    "auc": _auc,
    "iou": _mean_iou,
    "coco-ap": partial(_mean_ap, 10, 101),
    "voc2007-ap": partial(_mean_ap, 1, 11),
    "voc2012-ap": partial(_mean_ap, 1, None),
}
