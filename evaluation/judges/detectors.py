"""Object detectors from transformers and torchvision, and the choice among all kinds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import torch
from pycocotools import mask as run_lengths
from torch import Tensor, nn

from ...common.pretrained import loading
from ..datasets.class_names import class_name
from .found_objects import Detections, encode_masks
from .judge import Model, Runtime, load_torchvision, load_whole, short_name
from .segmenters import Segmenter, load_segmenter

HEADS = ("bbox_predictor", "bbox_embed", "class_labels_classifier", ".class_embed")
LARGEST_STRIDE = 32


class Detector(Protocol):
    """Finds objects of its `classes`, with masks if it `gives_masks`."""

    name: str
    version: str
    classes: Sequence[str]
    gives_masks: bool

    def predict(self, images: Tensor) -> list[Detections]:
        """Returns all that it finds in each image, however unsure it is."""
        ...


def load_detector(name: str, runtime: Runtime) -> Detector:
    """Loads a Hugging Face repository or folder, `torchvision:NAME`, `yolo:NAME`, or `DETECTOR+SEGMENTER`.

    A repository may end in `@SIDE`, the short side that it sees in place of its own.
    """
    if "+" in name:
        boxes, _, masks = name.partition("+")
        return MaskedDetector(load_detector(boxes, runtime), load_segmenter(masks, runtime))
    if name.startswith("yolo:"):
        from .yolo import Yolo

        return Yolo(name.removeprefix("yolo:"), runtime)
    if name.startswith("torchvision:"):
        return TorchvisionDetector(name.removeprefix("torchvision:"), runtime)
    return TransformersDetector(name, runtime)


class TransformersDetector(Model):
    """A detector from transformers, such as DETR."""

    gives_masks = False

    def __init__(self, name: str, runtime: Runtime) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        repository, _, side = name.partition("@")
        with loading(name):
            self._processor: Any = AutoImageProcessor.from_pretrained(repository)
            if side:
                size = _size(self._processor, int(side))
                self._processor = AutoImageProcessor.from_pretrained(repository, size=size)
            network = load_whole(AutoModelForObjectDetection, repository)
        super().__init__(short_name(name), network, "transformers", runtime)
        self.classes: Sequence[str] = [class_name(label) for label in network.config.id2label.values()]
        _fold_frozen_norms(network)
        for key, head in network.named_modules():
            if key.endswith(HEADS):
                # Some networks have a list of heads, one for each layer of the decoder.
                for one in head if isinstance(head, nn.ModuleList) else [head]:
                    _keep_in_float32(one, runtime.device)

    def predict(self, images: Tensor) -> list[Detections]:
        inputs = self._processor(list(images.to(self.runtime.device)), return_tensors="pt")
        inputs["pixel_values"] = inputs["pixel_values"].contiguous(memory_format=torch.channels_last)
        with self.runtime.inference():
            outputs = self.network(**inputs.to(self.runtime.device))
        outputs.logits, outputs.pred_boxes = outputs.logits.float().cpu(), outputs.pred_boxes.float().cpu()
        found = self._processor.post_process_object_detection(outputs, 0.0, [images.shape[2:]] * len(images))
        return [_detections(objects, self.network.config.id2label) for objects in found]


def _size(processor: Any, side: int) -> dict[str, int]:
    """A network that takes squares, as RT-DETR does, joins its scales only at multiples of its stride."""
    if processor.size.get("height"):
        side += -side % LARGEST_STRIDE
        return {"height": side, "width": side}
    return {"shortest_edge": side, "longest_edge": side * 5 // 3}


def _fold_frozen_norms(network: nn.Module) -> None:
    """Into the convolution before each. Left apart, they are two more passes over every map, in float32."""
    parent: Any
    for parent in list(network.modules()):
        for (_, convolution), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(convolution, nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                convolution.weight, convolution.bias = nn.utils.fuse_conv_bn_weights(
                    convolution.weight,
                    convolution.bias,
                    norm.running_mean,
                    norm.running_var,
                    1e-5,
                    norm.weight,
                    norm.bias,
                )
                setattr(parent, name, nn.Identity())


def _keep_in_float32(head: nn.Module, device: torch.device) -> None:
    """bfloat16 would place a box's edge only to the nearest few pixels, and tie the scores."""
    forward = head.forward

    def exactly(features: Tensor) -> Tensor:
        with torch.autocast(device.type, enabled=False):
            return forward(features.float())

    head.forward = exactly


class TorchvisionDetector:
    """A detector from torchvision, such as Faster R-CNN."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self._model, self._classes = load_torchvision(name, runtime)
        self.name, self.version = self._model.name, self._model.version
        self.classes: Sequence[str] = [class_name(label) for label in self._classes]
        self.gives_masks = name.startswith("maskrcnn")

    def predict(self, images: Tensor) -> list[Detections]:
        runtime = self._model.runtime
        with runtime.inference():
            found = self._model.network(list(images.to(runtime.device) / 255))
        return [_detections(objects, self._classes) for objects in found]


def _detections(objects: dict[str, Tensor], classes: Any) -> Detections:
    masks = encode_masks((objects["masks"][:, 0] > 0.5).cpu().numpy()) if "masks" in objects else None
    labels = [class_name(classes[index]) for index in objects["labels"].tolist()]
    return Detections(objects["boxes"].cpu().numpy(), objects["scores"].cpu().numpy(), labels, masks)


class MaskedDetector:
    """A detector that gets masks from a segmenter.

    An object's mask is its class's pixels inside its box, or all of the box if its class has none.
    """

    def __init__(self, detector: Detector, segmenter: Segmenter) -> None:
        self._detector, self._segmenter = detector, segmenter
        self.classes, self.gives_masks = detector.classes, True
        self.name, self.version = (
            f"{detector.name}+{segmenter.name}",
            f"{detector.version}; {segmenter.version}",
        )

    def predict(self, images: Tensor) -> list[Detections]:
        pairs = zip(self._detector.predict(images), self._segmenter.predict(images), strict=True)
        return [found._replace(masks=self._masks(found, class_map)) for found, class_map in pairs]

    def _masks(self, found: Detections, class_map: np.ndarray) -> list[Any]:
        present = np.flatnonzero(np.bincount(class_map.ravel()))
        names = [self._segmenter.classes[index] for index in present]
        regions = dict(zip(names, encode_masks(class_map == present[:, None, None]), strict=True))
        corners, sizes = found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]
        boxes: Any = run_lengths.frPyObjects(np.hstack([corners, sizes]).astype(float), *class_map.shape)
        return [
            run_lengths.merge([box, regions[label]], intersect=True) if label in regions else box
            for box, label in zip(boxes, found.labels, strict=True)
        ]
