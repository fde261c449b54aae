"""Top-1 and top-5 accuracy, or agreement with the predictions on the originals."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ...common.errors import ClipcodecError
from ..datasets import Dataset, Sample
from ..datasets.imagenet import CLASSES
from ..judges.classifiers import Classifier
from ..statistics.set_scores import Evidence
from .task import Task, all_or_nothing


class Classification(Task[Tensor]):
    """Top-1 and top-5 accuracy, or without labels the share of the original's prediction that is kept."""

    def __init__(self, model: Classifier, dataset: Dataset) -> None:
        super().__init__(model.name, model.version, dataset.labels == "classes")
        if self.labelled and len(model.classes) != CLASSES:
            raise ClipcodecError(f"{model.name} does not predict ImageNet's 1,000 classes")
        self._model = model

    def predict(self, sample: Sample, images: Tensor) -> list[Tensor]:
        return [
            row.exp() for some in self._model.runtime.split(images, 16) for row in self._model.predict(some)
        ]

    def judge(self, prediction: Tensor, target: Any) -> dict[str, Evidence]:
        guess = prediction.argmax().item()
        if self.labelled:
            return {
                f"{self.name} top-1 (%)": all_or_nothing(guess == target),
                f"{self.name} top-5 (%)": all_or_nothing(target in prediction.topk(5).indices.tolist()),
            }
        return {
            f"{self.name} predictions kept (%)": 100 * torch.minimum(prediction, target).sum().item(),
            f"{self.name} top-1 kept (%)": all_or_nothing(guess == target.argmax().item()),
        }

    def show(self, sample: Sample, prediction: Tensor, canvas: Image.Image) -> str:
        return f"{self._model.classes[int(prediction.argmax())]} ({prediction.max():.0%})"
