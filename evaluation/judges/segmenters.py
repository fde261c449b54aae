"""Semantic segmenters: torchvision's, transformers', and a linear head on DINOv2."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms.v2.functional import normalize, resize

from ...checkpoints import FOLDER
from ...common.pretrained import loading
from ..datasets.class_names import VOC_CLASSES, class_name
from .judge import Model, Runtime, load_torchvision, load_whole, short_name

SHIPPED_HEAD = "dinov2-voc"
DINO, DINO_PATCH, DINO_LAYERS, DINO_WIDTH, DINO_LONGEST_SIDE = "facebook/dinov2-small", 14, 2, 384, 644
IMAGENET_STATISTICS = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class Segmenter(ABC):
    """Gives each pixel one of its `classes`."""

    def __init__(self, model: Model, classes: Sequence[str]) -> None:
        self.name, self.version, self.model = model.name, model.version, model
        self.classes = [class_name(name) for name in classes]

    @abstractmethod
    def _logits(self, images: Tensor) -> Tensor: ...

    def logits(self, images: Tensor) -> Tensor:
        """Returns logits shaped (images, classes, rows, columns), at the model's own scale."""
        with self.model.runtime.inference():
            return self._logits(images.to(self.model.runtime.device)).float()

    def predict(self, images: Tensor) -> list[np.ndarray]:
        """Returns each image's map of indices into `classes`, at the image's size."""
        maps = (F.interpolate(one[None], images.shape[2:], mode="bilinear")[0] for one in self.logits(images))
        return list(torch.stack([one.max(0).indices.short() for one in maps]).cpu().numpy())


def load_segmenter(name: str, runtime: Runtime) -> Segmenter:
    """Loads `dinov2-voc` or a head like it, `torchvision:NAME`, or a Hugging Face repository or folder."""
    if name == SHIPPED_HEAD:
        return LinearSegmenter(FOLDER / f"judges/{name}.safetensors", runtime)
    if name.endswith(".safetensors"):
        return LinearSegmenter(Path(name), runtime)
    if name.startswith("torchvision:"):
        return TorchvisionSegmenter(*load_torchvision(name.removeprefix("torchvision:"), runtime))
    return TransformersSegmenter(name, runtime)


class TorchvisionSegmenter(Segmenter):
    """A segmenter from torchvision, such as DeepLabV3."""

    def _logits(self, images: Tensor) -> Tensor:
        return self.model.network(normalize(resize(images, [520]) / 255, *IMAGENET_STATISTICS))["out"]


class TransformersSegmenter(Segmenter):
    """A segmenter from transformers, such as SegFormer."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        from transformers import AutoImageProcessor, AutoModelForSemanticSegmentation

        with loading(name):
            # A centre crop would leave the border without a prediction.
            self._processor: Any = AutoImageProcessor.from_pretrained(name, do_center_crop=False)
            network = load_whole(AutoModelForSemanticSegmentation, name)
        classes = [network.config.id2label[index] for index in range(network.config.num_labels)]
        super().__init__(Model(short_name(name), network, "transformers", runtime), classes)

    def _logits(self, images: Tensor) -> Tensor:
        return self.model.network(
            **self._processor(list(images), return_tensors="pt").to(images.device)
        ).logits


class DinoPatches(nn.Module):
    """The last layers' patch tokens, as a channels-last map."""

    def __init__(self) -> None:
        from transformers import AutoModel

        super().__init__()
        with loading(DINO):
            self.dino: Any = AutoModel.from_pretrained(DINO)

    def forward(self, images: Tensor) -> Tensor:
        scale = min(1, DINO_LONGEST_SIDE / max(images.shape[2:]))
        patches = [max(1, round(side * scale / DINO_PATCH)) for side in images.shape[2:]]
        pixels = normalize(
            resize(images, [DINO_PATCH * count for count in patches]) / 255, *IMAGENET_STATISTICS
        )
        layers = self.dino(pixels, output_hidden_states=True).hidden_states[-DINO_LAYERS:]
        return torch.cat([self.dino.layernorm(layer[:, 1:]) for layer in layers], dim=-1).unflatten(
            1, patches
        )


def linear_head() -> nn.Linear:
    """Builds an untrained layer from `DinoPatches`' channels to VOC's classes."""
    return nn.Linear(DINO_LAYERS * DINO_WIDTH, len(VOC_CLASSES))


class LinearSegmenter(Segmenter):
    """DINOv2 with the linear head in `file`."""

    def __init__(self, file: Path, runtime: Runtime) -> None:
        head = linear_head()
        with loading(str(file)):
            head.load_state_dict(load_file(file))
        super().__init__(
            Model(file.stem, nn.Sequential(DinoPatches(), head), "transformers", runtime), VOC_CLASSES
        )

    def _logits(self, images: Tensor) -> Tensor:
        return self.model.network(images).permute(0, 3, 1, 2)
