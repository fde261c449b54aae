"""Top-1 and top-5 accuracy, or agreement with the predictions on the originals."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ...common.errors import ClipcodecError, some_of
from ..cache import content_key
from ..datasets import Dataset, Sample
from ..datasets.class_names import class_name, match_classes
from ..datasets.imagenet import CLASSES
from ..judges.classifiers import Classifier
from ..judges.found_objects import SURE
from ..statistics.set_scores import Evidence
from .task import Task, all_or_nothing


class Classification(Task[Tensor]):
    """Top-1 and top-5 accuracy, or without labels the share of the original's prediction that is kept."""

    def __init__(self, model: Classifier, dataset: Dataset, renames: Mapping[str, str]) -> None:
        super().__init__(model.name, model.version, dataset.labels == "classes")
        if self.labelled and len(model.classes) != CLASSES:
            raise ClipcodecError(f"{model.name} does not predict ImageNet's 1,000 classes")
        self._model = model
        self._indices: dict[str, list[int]] = {}
        if dataset.labels == "folders":
            self._match(dataset.classes, renames)
        if not self.labelled:
            self.version += f", sure from {SURE}"

    def _match(self, folders: Sequence[str], renames: Mapping[str, str]) -> None:
        """Folders may be albums or dates, so they count only if the judge knows all, or is told them."""
        known = list(map(class_name, self._model.classes))
        unknown = [name for name in folders if class_name(name) not in known]
        if unknown and not renames:
            self.notes.append(
                f"{self.name} has no class {some_of(unknown)}, so the folders were not taken as labels. "
                "If they are, map them with --classes"
            )
            return
        matched = match_classes(folders, self.name, known, renames)
        # ImageNet has two cranes.
        self._indices = {
            folder: [index for index, one in enumerate(known) if one == name]
            for folder, name in matched.items()
        }
        self.labelled = True
        self.version += f", classes {content_key(matched)[:16]}"

    def predict(self, sample: Sample, images: Tensor) -> list[Tensor]:
        return [
            row.exp() for some in self._model.runtime.split(images, 16) for row in self._model.predict(some)
        ]

    def judge(self, prediction: Tensor, target: Any) -> dict[str, Evidence]:
        guess = prediction.argmax().item()
        if self._indices:
            right = self._indices[target]
            return {f"{self.name} top-1 (%)": {"ratio": [int(guess in right), int(bool(right))]}}
        if self.labelled:
            return {
                f"{self.name} top-1 (%)": all_or_nothing(guess == target),
                f"{self.name} top-5 (%)": all_or_nothing(target in prediction.topk(5).indices.tolist()),
            }
        is_same, is_sure = guess == target.argmax().item(), target.max().item() >= SURE
        return {
            f"{self.name} predictions kept (%)": 100 * torch.minimum(prediction, target).sum().item(),
            f"{self.name} top-1 kept (%)": all_or_nothing(is_same),
            f"{self.name} sure answers kept (%)": {"ratio": [int(is_same and is_sure), int(is_sure)]},
        }

    def show(self, sample: Sample, prediction: Tensor, canvas: Image.Image) -> str:
        return f"{self._model.classes[int(prediction.argmax())]} ({prediction.max():.0%})"
