"""YOLO through ultralytics, which is AGPL and is imported nowhere else."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...common.pretrained import loading
from ..datasets.class_names import class_name
from .found_objects import Detections, encode_masks
from .judge import Model, Runtime, short_name

# Its thresholds for validation, in place of those for display. Unlike its validation, a box has one class.
VALIDATION = {"conf": 0.001, "iou": 0.7, "max_det": 300}


class Yolo(Model):
    """A detector from ultralytics, with masks if it is a segmenting one."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        # Offline, it reports no usage. It still downloads the weights that it is asked for.
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
        originals, threads = (Image.open, torch.save), torch.get_num_threads()
        from ultralytics import YOLO  # pyright: ignore[reportMissingImports]

        Image.open, torch.save = originals
        torch.set_num_threads(threads)
        with loading(name):
            self._yolo: Any = YOLO(name)
        runtime = runtime._replace(dtype=torch.float32)
        super().__init__(short_name(name), self._yolo.model, "ultralytics", runtime, str(VALIDATION))
        self.classes: Sequence[str] = [class_name(label) for label in self._yolo.model.names.values()]
        self.gives_masks: bool = self._yolo.task == "segment"

    def predict(self, images: Tensor) -> list[Detections]:
        # It takes arrays as blue, green, red.
        arrays = [np.ascontiguousarray(image) for image in images.flip(1).permute(0, 2, 3, 1).numpy()]
        threads = torch.get_num_threads()
        results = self._yolo.predict(arrays, device=self.runtime.device, retina_masks=True, **VALIDATION)
        torch.set_num_threads(threads)
        return [self._detections(result.cpu().numpy()) for result in results]

    def _detections(self, result: Any) -> Detections:
        masks = None
        if self.gives_masks:
            masks = [] if result.masks is None else encode_masks(result.masks.data > 0.5)
        labels = [class_name(result.names[int(index)]) for index in result.boxes.cls]
        return Detections(result.boxes.xyxy, result.boxes.conf, labels, masks)
