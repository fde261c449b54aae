"""Average precision of boxes and of masks."""

from collections.abc import Mapping
from typing import Any

from PIL import Image, ImageDraw
from torch import Tensor

from ...common.errors import some_of
from ..cache import content_key
from ..datasets import Dataset, Sample
from ..datasets.class_names import match_classes
from ..judges.detectors import Detector
from ..judges.found_objects import Detections
from ..judges.judge import Runtime
from ..statistics.set_scores import Evidence
from .box_matching import CocoMatcher, as_coco_objects, match_voc
from .task import Size, Task


class Detection(Task[Detections]):
    """Average precision of a detector, by the dataset's own rule.

    Without labels, the confident detections on the original are the objects, and COCO's AP applies.
    """

    def __init__(
        self, model: Detector, dataset: Dataset, runtime: Runtime, renames: Mapping[str, str]
    ) -> None:
        super().__init__(model.name, model.version, dataset.labels in ("voc-boxes", "coco-objects"))
        self._model, self._runtime = model, runtime
        self._voc_rule, self._scores_masks = None, model.gives_masks
        if dataset.labels == "voc-boxes":
            self._voc_rule = "voc2007-ap" if dataset.eleven_point else "voc2012-ap"
            self.version += f", {self._voc_rule}"
        if self.labelled:
            self._names = match_classes(dataset.classes, model.name, model.classes, renames)
            if renames:
                self.version += f", classes {content_key(self._names)[:16]}"
        if dataset.labels == "coco-objects" and model.gives_masks:
            self._check_masks(dataset)

    def _check_masks(self, dataset: Dataset) -> None:
        lacking = [
            sample.id
            for sample in dataset.samples
            if any(not entry["segmentation"] for entry in self._coco_objects(sample))
        ]
        if lacking:
            self._scores_masks = False
            self.version += ", boxes alone"
            self.notes.append(
                f"{self.name} gets no mask AP, since an object has no mask in {some_of(lacking)}"
            )

    def _coco_objects(self, sample: Sample) -> list[dict[str, Any]]:
        renamed = (entry | {"label": self._names[entry["label"]]} for entry in sample.target["objects"])
        return [entry for entry in renamed if entry["label"]]

    def predict(self, sample: Sample, images: Tensor) -> list[Detections]:
        return [found for some in self._runtime.split(images, 1) for found in self._model.predict(some)]

    def target(self, sample: Sample, original: Tensor) -> Any:
        if self._voc_rule:
            renamed = (entry._replace(label=self._names[entry.label]) for entry in sample.target)
            return [entry for entry in renamed if entry.label]
        size = list(original.shape[2:])
        if self.labelled:
            return CocoMatcher(size, self._coco_objects(sample))
        return CocoMatcher(size, as_coco_objects(self.predict(sample, original)[0].confident()))

    def prediction_in(self, target: Any) -> None:
        return None

    def enlarged(self, prediction: Detections, shown: Size, size: Size) -> Detections:
        return prediction.resized(shown, size)

    def judge(self, prediction: Detections, target: Any) -> dict[str, Evidence]:
        if self._voc_rule:
            return {f"{self.name} AP50 (%)": {self._voc_rule: match_voc(prediction, target)}}
        unit = "(%)" if self.labelled else "kept (%)"
        evidence: dict[str, Evidence] = {
            f"{self.name} box AP {unit}": {"coco-ap": target.match(prediction, "bbox")}
        }
        if self._scores_masks:
            evidence[f"{self.name} mask AP {unit}"] = {"coco-ap": target.match(prediction, "segm")}
        return evidence

    def show(self, sample: Sample, prediction: Detections, canvas: Image.Image) -> str:
        pen, found, size = ImageDraw.Draw(canvas), prediction.confident(), max(canvas.size) / 30
        for box, label in zip(found.boxes.tolist(), found.labels, strict=True):
            pen.rectangle(box, outline="yellow", width=max(1, round(size / 8)))
            pen.text(
                (max(box[0], 0) + 3, max(box[1], 0)),
                label,
                "yellow",
                font_size=size,
                stroke_width=1,
                stroke_fill="black",
            )
        return f"{len(found.labels)} objects"
