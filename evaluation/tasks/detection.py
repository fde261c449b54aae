"""Average precision of boxes and of masks."""

from typing import Any

from PIL import Image, ImageDraw
from torch import Tensor

from ...checkpoints.errors import ClipcodecError
from ..datasets import Dataset, Sample
from ..models.detections import Detections
from ..models.detectors import Detector
from ..models.model import Runtime
from ..scores import Evidence
from .matching import CocoMatcher, as_coco_objects, match_voc
from .task import Task


class Detection(Task[Detections]):
    """Without labels, the confident detections on the original are the objects, and COCO's AP applies."""

    def __init__(self, model: Detector, dataset: Dataset, runtime: Runtime) -> None:
        super().__init__(model.name, model.version, dataset.labels in ("voc-boxes", "coco-objects"))
        self._model, self._runtime = model, runtime
        self._voc_rule = None
        if dataset.labels == "voc-boxes":
            self._voc_rule = "voc2007-ap" if dataset.eleven_point else "voc2012-ap"
            self.version += f", {self._voc_rule}"

    def predict(self, sample: Sample, images: Tensor) -> list[Detections]:
        return [found for some in self._runtime.split(images, 1) for found in self._model.predict(some)]

    def target(self, sample: Sample, original: Tensor) -> Any:
        if self._voc_rule:
            return sample.target
        size = list(original.shape[2:])
        if not self.labelled:
            return CocoMatcher(size, as_coco_objects(self.predict(sample, original)[0].confident()))
        if sample.target["size"] != size:
            raise ClipcodecError(f"{sample.path} has another size than its annotation says")
        return CocoMatcher(size, sample.target["objects"])

    def judge(self, prediction: Detections, target: Any) -> dict[str, Evidence]:
        if self._voc_rule:
            return {f"{self.name} AP50 (%)": {self._voc_rule: match_voc(prediction, target)}}
        unit = "(%)" if self.labelled else "kept (%)"
        evidence: dict[str, Evidence] = {
            f"{self.name} box AP {unit}": {"coco-ap": target.match(prediction, "bbox")}
        }
        if prediction.masks is not None and target.has_masks:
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
