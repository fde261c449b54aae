"""What is measured on decoded images."""

from collections.abc import Sequence
from typing import Protocol

from PIL import Image

from ...metric.precision import Precision
from ..datasets import Dataset, Sample
from .classification import Classifier, PredictionsKept, TopOne
from .fidelity import PSNR


class Task(Protocol):
    name: str
    version: str

    def measure(self, samples: Sequence[Sample], decoded: Sequence[Image.Image]) -> list[float]:
        """A value for each image. The task's score is their mean, and higher is better."""
        ...


def build_tasks(
    dataset: Dataset, classifiers: Sequence[str], device: str | None = None, precision: Precision = "auto"
) -> list[Task]:
    judge = TopOne if dataset.labelled else PredictionsKept
    return [*(judge(Classifier(name, device, precision)) for name in classifiers), PSNR()]
