"""Image classification with any timm model."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from PIL import Image
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform
from torch import Tensor

from ...checkpoints.errors import ClipcodecError
from ...metric.hub import loading
from ...metric.precision import Precision, autocast, choose_device, choose_dtype
from ...metric.resnet import BACKBONE
from ..datasets import Sample


class Classifier:
    def __init__(self, name: str, device: str | None, precision: Precision) -> None:
        self.device = choose_device(device)
        self.dtype = choose_dtype(precision, self.device)
        name = name.removeprefix("timm/")
        with loading(name):
            model: Any = timm.create_model(name, pretrained=True)
        self.model = model.eval().to(self.device, memory_format=torch.channels_last)
        self.name = ".".join(filter(None, map(model.pretrained_cfg.get, ("architecture", "tag"))))
        self.version = f"timm {timm.__version__}, {self.dtype}"
        self.mark = ", not held out" if self.name == BACKBONE or "clip" in self.name else ""
        # The dataset has made its crop already, and what was coded is what is judged.
        self.view: Any = create_transform(**resolve_model_data_config(model) | {"crop_pct": 1.0})

    @torch.inference_mode()
    def probabilities(self, images: Sequence[Image.Image]) -> Tensor:
        batch = torch.stack([self.view(image) for image in images])
        with autocast(self.device, self.dtype):
            return (
                self.model(batch.to(self.device, memory_format=torch.channels_last)).float().softmax(-1).cpu()
            )


class TopOne:
    def __init__(self, classifier: Classifier) -> None:
        if classifier.model.num_classes != 1000:
            raise ClipcodecError(f"{classifier.name} does not predict ImageNet's 1,000 classes")
        self.classifier, self.version = classifier, classifier.version
        self.name = f"{classifier.name} top-1 (%){classifier.mark}"

    def measure(self, samples: Sequence[Sample], decoded: Sequence[Image.Image]) -> list[float]:
        guesses = self.classifier.probabilities(decoded).argmax(-1).tolist()
        return [100.0 * (guess == sample.target) for guess, sample in zip(guesses, samples, strict=True)]


class PredictionsKept:
    """Needs no labels: the probability that the predictions on original and decoded have in common."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier, self.version = classifier, classifier.version
        self.name = f"{classifier.name} predictions kept (%){classifier.mark}"
        self._samples: Sequence[Sample] = ()
        self._originals = torch.empty(0)

    def measure(self, samples: Sequence[Sample], decoded: Sequence[Image.Image]) -> list[float]:
        # A sweep hands over the same batch once for each quality.
        if samples is not self._samples:
            self._samples = samples
            self._originals = self.classifier.probabilities([sample.image for sample in samples])
        return (100 * torch.minimum(self._originals, self.classifier.probabilities(decoded)).sum(-1)).tolist()
