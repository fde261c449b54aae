"""When an answer on a decoded image is the same as on the original.

Each rule asks for a little more than its threshold, since another machine's picture and sums differ.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_iou

from ..judges.found_objects import CONFIDENT, SURE, Detections, resized_map
from ..tasks.output_kinds import Output, cosine_of
from ..tasks.segmentation import iou_tally

SCORE_MARGIN = 0.05
NEAR_TIE = 0.5  # of the original's lead, where that is small. No quality could be sure to keep all of it.
SPARE = 0.1  # of what a threshold leaves to 1
SMALLEST_CLASS = 0.01  # of the pixels
THRESHOLDS = {"classes": 0.3, "detections": 0.5, "a class map": 0.8, "numbers": 0.95, "text": 1.0}


class Answer(NamedTuple):
    """A judge's output on an image of this size. `again` is the one with the pixels moved by a level."""

    output: Output
    size: tuple[int, int]
    again: Output | None = None


def is_kept(answer: Answer, wanted: Answer, threshold: float | None) -> bool:
    """Applies the rule for the answer's kind."""
    kind, given, target = wanted.output.kind, answer.output.value, wanted.output.value
    if answer.output.kind != kind:
        return False
    least = THRESHOLDS.get(kind, 1) if threshold is None else threshold
    if kind == "classes":
        top = target.argmax()
        return _lead(given, top) >= min(least, NEAR_TIE * _lead(target, top)) and given.argmax() == top
    least += SPARE * (1 - least)
    if kind == "detections":
        given = given._replace(masks=None).resized(answer.size, wanted.size)
        return _are_found(target, SURE, given, CONFIDENT + SCORE_MARGIN, least) and _are_found(
            given, SURE - SCORE_MARGIN, target, CONFIDENT, least
        )
    if kind == "a class map":
        return _mean_iou(given.squeeze(), target.squeeze()) >= least
    if kind == "numbers":
        return given.shape == target.shape and cosine_of(given, target) >= least
    return all(_is_the_same(one, wanted.output, least) for one in (answer.output, answer.again) if one)


def _lead(logits: np.ndarray, top: np.integer) -> float:
    return logits[top] - np.delete(logits, top).max(initial=-np.inf)


def _are_found(some: Detections, sure: float, others: Detections, likely: float, least: float) -> bool:
    """Whether each box that is `sure` has one of its own among the others that are `likely`."""
    first, second = (torch.tensor(one.boxes).double().view(-1, 4) for one in (some, others))
    overlaps = box_iou(first, second).numpy()
    is_alike = np.array(some.labels, str)[:, None] == np.array(others.labels, str)
    fits = ((overlaps >= least) & is_alike)[some.scores >= sure][:, others.scores >= likely]
    return fits[linear_sum_assignment(fits, maximize=True)].sum() == len(fits)


def _mean_iou(given: np.ndarray, target: np.ndarray) -> float:
    enlarged = resized_map(given, (target.shape[1], len(target)))
    tally: Any = iou_tally(enlarged, target)
    shares = [
        both / either for both, either, _ in tally["iou"].values() if either >= SMALLEST_CLASS * target.size
    ]
    return float(np.mean(shares)) if shares else float(np.mean(enlarged == target))


def _is_the_same(given: Output, target: Output, least: float) -> bool:
    if given.kind == target.kind == "text":
        return Levenshtein.normalized_similarity(given.value, target.value) >= least
    return given.kind == target.kind and given.value == target.value
