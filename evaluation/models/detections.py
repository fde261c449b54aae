"""Objects in one image, whether a model found them or a dataset lists them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pycocotools import mask as run_lengths

# VOC's spellings of the classes that it shares with COCO.
_SYNONYMS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
    "tv/monitor": "tv",
    "__background__": "background",
}
CONFIDENT = 0.5


def class_name(name: str) -> str:
    """Models and datasets number classes in many ways, so they meet by name, in COCO's spelling."""
    name = name.strip().lower()
    return _SYNONYMS.get(name, name)


class Detections(NamedTuple):
    """Boxes are (left, top, right, bottom) in pixels from the image's corner. Masks are COCO run lengths."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: Sequence[str]
    masks: Sequence[Any] | None = None

    def confident(self) -> "Detections":
        kept = np.flatnonzero(self.scores >= CONFIDENT).tolist()
        masks = None if self.masks is None else [self.masks[index] for index in kept]
        return Detections(self.boxes[kept], self.scores[kept], [self.labels[index] for index in kept], masks)


def encode_masks(masks: np.ndarray) -> list[Any]:
    """From booleans shaped (objects, height, width)."""
    return list(run_lengths.encode(np.asfortranarray(masks.transpose(1, 2, 0), np.uint8)))
