"""A vision-language model's answers."""

from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from ..datasets import Dataset, Sample
from ..datasets.class_names import VOC_CLASSES
from ..datasets.questions import YES_NO, yes_no_prompt
from ..judges.vlm import Question, VisionLanguageModel
from ..statistics.set_scores import Evidence
from .task import Task

STOCK_QUESTIONS = [
    Question(yes_no_prompt(f"Is there a {name} in the image?"), YES_NO) for name in VOC_CLASSES[1:]
]


class Answering(Task[list[int]]):
    """Accuracy of a vision-language model's answers, and F1 where they are yes or no.

    Without questions, it asks whether each of VOC's twenty kinds of object is there.
    """

    def __init__(self, model: VisionLanguageModel, dataset: Dataset) -> None:
        super().__init__(model.name, model.version, dataset.labels == "questions")
        self._model = model
        self._yes_or_no = self._questions(dataset.samples[0])[0].answers == YES_NO

    def _questions(self, sample: Sample) -> list[Question]:
        if not self.labelled:
            return STOCK_QUESTIONS
        # Asked for a letter, some models first write "Answer:", so that is written for them.
        return [
            Question(prompt, answers, "" if answers == YES_NO else " Answer:")
            for prompt, answers, _ in sample.target
        ]

    def predict(self, sample: Sample, images: Tensor) -> list[list[int]]:
        questions = self._questions(sample)
        return [
            answers
            for some in self._model.runtime.split(images, 2)
            for answers in self._model.predict(some, questions)
        ]

    def target(self, sample: Sample, original: Tensor) -> Any:
        return [right for *_, right in sample.target] if self.labelled else super().target(sample, original)

    def judge(self, prediction: list[int], target: list[int]) -> dict[str, Evidence]:
        given, right, unit = np.array(prediction), np.array(target), "(%)" if self.labelled else "kept (%)"
        evidence: dict[str, Evidence] = {
            f"{self.name} accuracy {unit}": {"ratio": [int((given == right).sum()), len(right)]}
        }
        if self._yes_or_no:
            said, true = given == 0, right == 0
            evidence[f"{self.name} F1 {unit}"] = {
                "ratio": [int(2 * (said & true).sum()), int(said.sum() + true.sum())]
            }
        return evidence

    def show(self, sample: Sample, prediction: list[int], canvas: Image.Image) -> str:
        asked = zip(self._questions(sample)[:3], prediction, strict=False)
        return " ".join(
            f"{question.prompt.splitlines()[0]} {question.answers[answer]}." for question, answer in asked
        )
