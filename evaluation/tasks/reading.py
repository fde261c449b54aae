"""The share of characters that OCR reads right."""

import unicodedata

from PIL import Image
from rapidfuzz.distance import Levenshtein
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image

from ..datasets import Dataset, Sample
from ..judges.ocr import TextReader
from ..statistics.set_scores import Evidence
from .task import Task


def _characters(text: str) -> str:
    """Without spaces and line breaks, which depend on how the lines were found."""
    return "".join(unicodedata.normalize("NFKC", text).split())


class Reading(Task[str]):
    """100 less the character error rate: the edits that mend the readings, over the length of the texts."""

    def __init__(self, reader: TextReader, dataset: Dataset) -> None:
        super().__init__(reader.name, reader.version, dataset.labels == "texts")
        self._reader = reader

    def predict(self, sample: Sample, images: Tensor) -> list[str]:
        return [self._reader(to_pil_image(image)) for image in images]

    def judge(self, prediction: str, target: str) -> dict[str, Evidence]:
        wanted = _characters(target)
        right = len(wanted) - Levenshtein.distance(_characters(prediction), wanted)
        return {
            f"{self.name} characters {'right' if self.labelled else 'kept'} (%)": {
                "ratio": [right, len(wanted)]
            }
        }

    def show(self, sample: Sample, prediction: str, canvas: Image.Image) -> str:
        return prediction[:80]
