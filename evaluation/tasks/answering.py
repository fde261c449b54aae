"""A vision-language model's answers."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from ..cache import content_key
from ..datasets import Dataset, Sample
from ..datasets.class_names import VOC_CLASSES
from ..datasets.questions import YES_NO, about_objects, is_there
from ..judges.vlm import Question, VisionLanguageModel
from ..statistics.set_scores import Evidence
from .task import Task

STOCK_QUESTIONS = [Question(is_there(name), YES_NO) for name in VOC_CLASSES[1:]]


class Wanted(NamedTuple):
    """The answers' probabilities on the original, and the index of each right answer."""

    original: np.ndarray
    right: np.ndarray


class Answering(Task[np.ndarray]):
    """How right a vision-language model's answers are, and how like those on the original.

    Labelled objects give questions on what is there. Without labels, it asks after VOC's twenty kinds.
    """

    def __init__(self, model: VisionLanguageModel, dataset: Dataset) -> None:
        labelled = dataset.labels in ("questions", "coco-objects")
        super().__init__(model.name, f"{model.version}, bare questions", labelled)
        self._model, self._asked = model, {sample.id: sample.target for sample in dataset.samples}
        if dataset.labels == "coco-objects":
            self._asked = about_objects(dataset)
            self.version += f", about {content_key(dataset.classes)[:16]}"
        self._yes_or_no = self._questions(dataset.samples[0])[0].answers == YES_NO

    def _questions(self, sample: Sample) -> list[Question]:
        if not self.labelled:
            return STOCK_QUESTIONS
        # Asked for a letter, some models first write "Answer:", so that is written for them.
        return [
            Question(prompt, answers, "" if answers == YES_NO else " Answer:")
            for prompt, answers, _ in self._asked[sample.id]
        ]

    def predict(self, sample: Sample, images: Tensor) -> list[np.ndarray]:
        questions, batches = self._questions(sample), self._model.runtime.split(images, 2)
        return [answers.numpy() for some in batches for answers in self._model.predict(some, questions)]

    def target(self, sample: Sample, original: Tensor) -> Wanted:
        (answers,) = self.predict(sample, original)
        if not self.labelled:
            return Wanted(answers, answers.argmax(1))
        return Wanted(answers, np.array([right for *_, right in self._asked[sample.id]]))

    def prediction_in(self, target: Wanted) -> np.ndarray:
        return target.original

    def judge(self, prediction: np.ndarray, target: Wanted) -> dict[str, Evidence]:
        given, count, unit = prediction.argmax(1), len(prediction), "(%)" if self.labelled else "kept (%)"
        evidence: dict[str, Any] = {
            f"accuracy {unit}": {"ratio": [int((given == target.right).sum()), count]},
            "predictions kept (%)": {"ratio": [float(np.minimum(prediction, target.original).sum()), count]},
        }
        if self._yes_or_no:
            said, true = given == 0, target.right == 0
            evidence[f"F1 {unit}"] = {"ratio": [int(2 * (said & true).sum()), int(said.sum() + true.sum())]}
            if self.labelled:
                evidence["AUC (%)"] = {"auc": np.stack([prediction[:, 0], true], axis=1).tolist()}
        return {f"{self.name} {name}": value for name, value in evidence.items()}

    def show(self, sample: Sample, prediction: np.ndarray, canvas: Image.Image) -> str:
        asked = zip(self._questions(sample)[:3], prediction.argmax(1), strict=False)
        return " ".join(
            f"{question.prompt.splitlines()[0]} {question.answers[answer]}." for question, answer in asked
        )
