"""Mean intersection over union of class maps."""

import numpy as np
from matplotlib import colormaps
from PIL import Image
from torch import Tensor

from ...checkpoints.errors import ClipcodecError
from ..datasets import Dataset, Sample
from ..datasets.voc import VOID, read_class_map
from ..models.segmenters import VOC_CLASSES, Segmenter
from ..scores import Evidence
from .task import Task

IGNORED = -1


def iou_tally(prediction: np.ndarray, target: np.ndarray) -> Evidence:
    """For each class, the pixels in both maps, in either, and in the target."""
    counted = target != IGNORED
    prediction, target = prediction[counted], target[counted]
    classes = max(prediction.max(initial=0), target.max(initial=0)) + 1
    shared, predicted, true = (
        np.bincount(some, minlength=classes) for some in (target[prediction == target], prediction, target)
    )
    rows = np.stack([shared, predicted + true - shared, true], axis=1).tolist()
    return {"iou": {str(index): row for index, row in enumerate(rows) if row[1]}}


class Segmentation(Task[np.ndarray]):
    def __init__(self, model: Segmenter, dataset: Dataset) -> None:
        super().__init__(model.name, model.version, dataset.labels == "class-maps")
        self._model, self._classes = model, VOC_CLASSES if self.labelled else model.classes
        # A class that the labels lack is background to them.
        self._indices = np.array(
            [self._classes.index(name) if name in self._classes else 0 for name in model.classes], np.int16
        )
        if not self._indices.any():
            raise ClipcodecError(f"{model.name} predicts none of VOC's classes")

    def predict(self, sample: Sample, images: Tensor) -> list[np.ndarray]:
        batches = self._model.model.runtime.split(images, 2)
        return [self._indices[classes] for some in batches for classes in self._model.predict(some)]

    def target(self, sample: Sample, original: Tensor) -> np.ndarray:
        if not self.labelled:
            return super().target(sample, original)
        classes = read_class_map(sample.target).astype(np.int16)
        if classes.shape != original.shape[2:]:
            raise ClipcodecError(f"{sample.target} has another size than its image")
        return np.where(classes == VOID, IGNORED, classes)

    def judge(self, prediction: np.ndarray, target: np.ndarray) -> dict[str, Evidence]:
        return {f"{self.name} mIoU {'(%)' if self.labelled else 'kept (%)'}": iou_tally(prediction, target)}

    def show(self, sample: Sample, prediction: np.ndarray, canvas: Image.Image) -> str:
        colours = Image.fromarray(colormaps["tab20"](prediction % 20, bytes=True)[..., :3])
        canvas.paste(colours, mask=Image.fromarray((prediction > 0).astype(np.uint8) * 110))
        return ", ".join(self._classes[index] for index in np.unique(prediction) if index)
