"""How much a distortion changes a model's own output. No labels are used."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from pycocotools import mask as run_lengths
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from ..judges.classifiers import Classifier, load_classifier
from ..judges.detectors import Detector, load_detector
from ..judges.found_objects import Detections
from ..judges.judge import Runtime
from ..judges.segmenters import Segmenter, load_segmenter

BATCH = 12
# Boxes that the reference barely suspects are noise.
LOWEST_CONFIDENCE = 0.25


class Voter(NamedTuple):
    """A model that votes. `discrepancies(reference, distorted)` says how far each image moves its output."""

    name: str
    version: str
    discrepancies: Callable[[Tensor, Tensor], list[float]]


def load_voters(names: Mapping[str, Sequence[str]], runtime: Runtime) -> list[Voter]:
    """Loads the models that `names` lists by kind: classifier, detector or segmenter."""
    kinds: dict[str, Any] = {
        "classifier": (load_classifier, _divergences),
        "detector": (load_detector, _box_losses),
        "segmenter": (load_segmenter, _cross_entropies),
    }
    voters = []
    for kind, (load, discrepancies) in kinds.items():
        models = (load(name, runtime) for name in names.get(kind, ()))
        voters += [Voter(model.name, model.version, partial(discrepancies, model)) for model in models]
    return voters


def _divergences(model: Classifier, reference: Tensor, distorted: Tensor) -> list[float]:
    before, after = (
        model.predict(reference),
        torch.cat([model.predict(some) for some in distorted.split(BATCH)]),
    )
    return (before.exp() * (before - after)).sum(-1).tolist()


def _cross_entropies(model: Segmenter, reference: Tensor, distorted: Tensor) -> list[float]:
    classes = model.logits(reference).argmax(1)
    return [
        F.cross_entropy(logits[None], classes).item()
        for some in distorted.split(BATCH)
        for logits in model.logits(some)
    ]


def _box_losses(model: Detector, reference: Tensor, distorted: Tensor) -> list[float]:
    (before,) = model.predict(reference)
    return [box_loss(before, after) for some in distorted.split(BATCH) for after in model.predict(some)]


def box_loss(before: Detections, after: Detections) -> float:
    """Returns how far detections moved: the mean of 1 − IoU, weighted by confidence.

    Each reference box takes the free box of its class that overlaps it most. Where there are masks, half of 1
    − Dice is added.
    """
    overlaps = box_iou(torch.as_tensor(before.boxes), torch.as_tensor(after.boxes)).nan_to_num().numpy()
    free, labels = after.scores >= LOWEST_CONFIDENCE, np.array(after.labels, str)
    total = weight = 0.0
    for index in np.argsort(-before.scores)[: np.count_nonzero(before.scores >= LOWEST_CONFIDENCE)]:
        candidates = np.where(free & (labels == before.labels[index]), overlaps[index], 0)
        overlap = dice = 0.0
        if candidates.any():
            match = int(candidates.argmax())
            free[match] = False
            overlap = candidates[match]
            if before.masks and after.masks:
                shared = np.asarray(run_lengths.iou([before.masks[index]], [after.masks[match]], [0])).item()
                dice = 2 * shared / (1 + shared)
        total += before.scores[index] * (1 - overlap + (0.5 * (1 - dice) if before.masks else 0))
        weight += before.scores[index]
    return float(total / weight) if weight else 0.0
