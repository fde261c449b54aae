"""The user's own `module:callable`, scored by agreement with its outputs on the originals."""

import inspect
import sys
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.v2.functional import to_pil_image

from ...checkpoints.errors import ClipcodecError
from ...metric.measure import cosine
from ..cache import content_key, file_digest
from ..datasets import Dataset, Sample
from ..models.detections import Detections
from ..scores import Evidence
from .matching import CocoMatcher, as_coco_objects
from .segmentation import iou_tally
from .task import Task


class OwnModel(Task[Any]):
    """The callable takes a Pillow image. What it returns decides how agreement is counted."""

    def __init__(self, name: str, dataset: Dataset) -> None:
        module_name, _, attribute = name.partition(":")
        # As `python -m` does, so that a file in the working folder can be named.
        sys.path.insert(0, str(Path.cwd()))
        try:
            module = import_module(module_name)
            self._call = getattr(module, attribute)
        except (ImportError, AttributeError, ValueError) as error:
            raise ClipcodecError(f"cannot load '{name}', which should be module:callable: {error}") from error
        # Its weights could be anywhere, so only its outputs can tell that it has changed.
        probes = [dataset.image(sample) for sample in dataset.samples[:: -(-len(dataset.samples) // 4)]]
        outputs = [_plain(self._output(image)) for image in probes]
        super().__init__(
            name,
            f"source and outputs {content_key(file_digest(Path(inspect.getfile(module))), outputs)[:16]}",
            labelled=False,
        )

    def _output(self, image: Image.Image) -> Any:
        with torch.no_grad():
            output = self._call(image)
        if isinstance(output, Mapping) and {"boxes", "scores", "labels"} <= output.keys():
            boxes, scores, labels = (_plain(output[key]) for key in ("boxes", "scores", "labels"))
            return Detections(
                np.reshape(boxes, (-1, 4)), np.array(scores), [str(label).strip().lower() for label in labels]
            )
        if isinstance(output, Tensor):
            return (output.float() if output.is_floating_point() else output).cpu().numpy()
        return output

    def predict(self, sample: Sample, images: Tensor) -> list[Any]:
        return [self._output(to_pil_image(image)) for image in images]

    def judge(self, prediction: Any, target: Any) -> dict[str, Evidence]:
        if isinstance(target, Detections):
            matcher = CocoMatcher((0, 0), as_coco_objects(target.confident()))
            return {f"{self.name} box AP kept (%)": {"coco-ap": matcher.match(prediction, "bbox")}}
        if isinstance(target, np.ndarray) and target.dtype.kind in "biu" and target.squeeze().ndim == 2:
            return {f"{self.name} mIoU kept (%)": iou_tally(prediction.astype(int), target.astype(int))}
        if isinstance(target, np.ndarray) and target.dtype.kind == "f" and target.size > 1:
            return {
                f"{self.name} cosine (%)": 100
                * cosine(*(torch.tensor(x).flatten() for x in (prediction, target))).item()
            }
        if isinstance(plain := _plain(target), float) or (
            isinstance(plain, list) and plain and isinstance(plain[0], float)
        ):
            raise ClipcodecError(
                f"{self.name} returns {plain!r:.40}: return a decision, or an array of several numbers"
            )
        return {f"{self.name} outputs kept (%)": 100.0 * (_plain(prediction) == plain)}

    def show(self, sample: Sample, prediction: Any, canvas: Image.Image) -> str:
        return "" if isinstance(prediction, Detections | np.ndarray) else str(prediction)[:80]


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return value if isinstance(value, str | int | float | None) else repr(value)
