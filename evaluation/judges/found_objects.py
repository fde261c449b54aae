"""Objects in one image, whether a model found them or a dataset lists them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pycocotools import mask as run_lengths

CONFIDENT = 0.5
SURE = 0.75  # an answer below this may come or go with an invisible change


class Detections(NamedTuple):
    """Boxes are (left, top, right, bottom) in pixels from the image's corner. Masks are COCO run lengths."""

    boxes: np.ndarray
    scores: np.ndarray
    labels: Sequence[str]
    masks: Sequence[Any] | None = None

    def confident(self) -> "Detections":
        """Returns those whose confidence is at least `CONFIDENT`."""
        kept = np.flatnonzero(self.scores >= CONFIDENT).tolist()
        masks = None if self.masks is None else [self.masks[index] for index in kept]
        return Detections(self.boxes[kept], self.scores[kept], [self.labels[index] for index in kept], masks)

    def resized(self, before: tuple[int, int], after: tuple[int, int]) -> "Detections":
        """Returns them in a picture of another width and height."""
        masks = self.masks and [
            encode_masks(resized_map(run_lengths.decode(mask), after)[None])[0] for mask in self.masks
        ]
        return self._replace(
            boxes=self.boxes.reshape(-1, 4) * np.tile(np.divide(after, before), 2), masks=masks
        )


def resized_map(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Gives a map of whole numbers another width and height."""
    return np.asarray(Image.fromarray(values.astype(np.int32)).resize(size, Image.Resampling.NEAREST))


def encode_masks(masks: np.ndarray) -> list[Any]:
    """Turns booleans shaped (objects, height, width) into COCO's run lengths."""
    return list(run_lengths.encode(np.asfortranarray(masks.transpose(1, 2, 0), np.uint8)))
