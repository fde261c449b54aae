"""What is measured on decoded images."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from PIL import Image
from torch import Tensor

from ..datasets import Sample
from ..statistics.set_scores import Evidence

Prediction = TypeVar("Prediction")
Size = tuple[int, int]


def all_or_nothing(is_right: bool) -> float:
    """Returns one image's evidence for an accuracy, in percent."""
    return 100.0 if is_right else 0.0


class Task(ABC, Generic[Prediction]):
    """Predicts on decoded images, and turns each prediction into evidence for a set's score.

    Without labels, the prediction on the original stands in for them, and a score's name says "kept".

    `notes` tell the user what was left out. Evidence that is not `reusable` is computed afresh in each run.
    A task that `takes_small` can judge a picture that was shrunk, without enlarging it.
    """

    reusable = takes_small = True

    def __init__(self, name: str, version: str, labelled: bool) -> None:
        self.name, self.version, self.labelled = name, version, labelled
        self.notes: list[str] = []

    @abstractmethod
    def predict(self, sample: Sample, images: Tensor) -> Sequence[Prediction]:
        """Predicts on versions of the sample's image: uint8, shaped (images, 3, height, width)."""

    @abstractmethod
    def judge(self, prediction: Prediction, target: Any) -> dict[str, Evidence]:
        """Returns one image's evidence for each of the task's scores, by name. Higher scores are better."""

    def judge_all(self, predictions: Sequence[Prediction], target: Any) -> list[dict[str, Evidence]]:
        """Judges several versions of one image."""
        return [self.judge(prediction, target) for prediction in predictions]

    def target(self, sample: Sample, original: Tensor) -> Any:
        """Returns what predictions are judged against. `original` is a batch of one image."""
        return sample.target if self.labelled else self.predict(sample, original)[0]

    def prediction_in(self, target: Any) -> Prediction | None:
        """Returns the prediction on the original, if the target holds it."""
        return None if self.labelled else target

    def enlarged(self, prediction: Prediction, shown: Size, size: Size) -> Prediction:
        """Moves a prediction on a picture of the size `shown` into the frame of the original."""
        return prediction

    def show(self, sample: Sample, prediction: Prediction, canvas: Image.Image) -> str:
        """Draws a prediction on the image, or returns it in words."""
        return ""
