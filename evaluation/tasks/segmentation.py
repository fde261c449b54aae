"""Mean intersection over union of class maps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image
from torch import Tensor

from ...common.errors import some_of
from ..cache import content_key
from ..datasets import Dataset, Sample
from ..datasets.class_maps import IGNORED, Legend
from ..datasets.class_names import ALL_OTHERS, BACKGROUND, VOC_CLASSES, class_name, match_classes
from ..datasets.coco import has_masks, mask_of
from ..judges.found_objects import resized_map
from ..judges.segmenters import Segmenter
from ..statistics.set_scores import Evidence
from .task import Size, Task


def iou_tally(prediction: np.ndarray, target: np.ndarray) -> Evidence:
    """Counts, for each class, the pixels that have it in both maps, in either, and in the target."""
    counted = target != IGNORED
    prediction, target = prediction[counted], target[counted]
    classes = max(prediction.max(initial=0), target.max(initial=0)) + 1
    shared, predicted, true = (
        np.bincount(some, minlength=classes)
        for some in (target[prediction == target], prediction[prediction != IGNORED], target)
    )
    rows = np.stack([shared, predicted + true - shared, true], axis=1).tolist()
    return {"iou": {str(index): row for index, row in enumerate(rows) if row[1]}}


class Segmentation(Task[np.ndarray]):
    """Mean intersection over union of a segmenter's class maps."""

    def __init__(self, model: Segmenter, dataset: Dataset, renames: Mapping[str, str]) -> None:
        super().__init__(model.name, model.version, dataset.labels == "class-maps" or has_masks(dataset))
        self._model, self._legend = model, dataset.legend
        self._classes, self._indices = model.classes, np.arange(len(model.classes))
        self._from_objects = self.labelled and dataset.labels == "coco-objects"
        if self._from_objects:
            self._legend = Legend([BACKGROUND, *dataset.classes])
            self._match(dataset, {ALL_OTHERS: BACKGROUND, **renames})
            if unknown := [
                name for name, index in zip(dataset.classes, self._of_labels[1:], strict=False) if not index
            ]:
                self.notes.append(
                    f"{self.name} does not know {some_of(unknown)}, so those count as background"
                )
        elif self.labelled:
            self._match(dataset, renames)

    def _match(self, dataset: Dataset, renames: Mapping[str, str]) -> None:
        """Numbers the judge's classes and the labels' alike."""
        known = [BACKGROUND, *self._model.classes]
        matched = match_classes(dataset.classes, self.name, known, renames)
        listed = [matched.get(name, class_name(name)) for name in self._legend.names]
        # VOC's classes stay apart, so that a set scores the same whether or not its list names them all.
        self._classes = list(dict.fromkeys([*VOC_CLASSES, *filter(None, listed)]))
        # The last entry is for the pixels that are ignored already, whose index is -1.
        self._of_labels = np.array([self._classes.index(name) if name else IGNORED for name in [*listed, ""]])
        # Any other class of the judge's is background to the labels.
        self._indices = np.array(
            [self._classes.index(name) if name in self._classes else 0 for name in self._model.classes]
        )
        if renames or self._legend.file:
            self.version += f", classes {content_key(listed, list(self._legend.colours))[:16]}"

    def predict(self, sample: Sample, images: Tensor) -> list[np.ndarray]:
        batches = self._model.model.runtime.split(images, 2)
        return [self._indices[classes] for some in batches for classes in self._model.predict(some)]

    def target(self, sample: Sample, original: Tensor) -> np.ndarray:
        if not self.labelled:
            return super().target(sample, original)
        if self._from_objects:
            return self._painted(sample.target)
        return self._of_labels[self._legend.read(sample.target)]

    def _painted(self, target: dict[str, Any]) -> np.ndarray:
        """Small objects lie on large ones. An object that counts as background hides nothing."""
        masks = [(mask_of(entry, target["size"]), entry["label"]) for entry in target["objects"]]
        painted = np.zeros(target["size"], int)
        for mask, label in sorted(masks, key=lambda pair: -int(pair[0].sum())):
            if index := self._of_labels[self._legend.names.index(label)]:
                painted[mask] = index
        return painted

    def enlarged(self, prediction: np.ndarray, shown: Size, size: Size) -> np.ndarray:
        return resized_map(prediction, size)

    def judge(self, prediction: np.ndarray, target: np.ndarray) -> dict[str, Evidence]:
        return {f"{self.name} mIoU {'(%)' if self.labelled else 'kept (%)'}": iou_tally(prediction, target)}

    def show(self, sample: Sample, prediction: np.ndarray, canvas: Image.Image) -> str:
        colours = Image.fromarray(colormaps["tab20"](prediction % 20, bytes=True)[..., :3])
        canvas.paste(colours, mask=Image.fromarray((prediction > 0).astype(np.uint8) * 110))
        return ", ".join(self._classes[index] for index in np.unique(prediction) if index)
