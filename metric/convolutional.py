"""ML-CLIPSim's cosine on a small convolutional network: a far cheaper signal for training."""

from typing import Any

import torch
from torch import Tensor

from .hub import loading
from .measure import Measure, Normalise, cosine


class ConvolutionalSimilarity(Measure):
    """The mean cosine between two batches' features, over a timm network's first `stages` stages."""

    def __init__(self, backbone: str, stages: int) -> None:
        import timm
        from torch.fx.experimental.optimization import fuse

        super().__init__()
        with loading(backbone):
            network: Any = timm.create_model(
                backbone,
                pretrained=True,
                features_only=True,
                feature_cls="getter",
                out_indices=range(1, stages + 1),
            )
        self.normalise = Normalise(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
        self.stages = fuse(network.eval()).requires_grad_(False)
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        layers = zip(self._features(reference), self._features(distorted), strict=True)
        return torch.stack([cosine(first, second).mean((1, 2)) for first, second in layers]).mean(0)

    def _features(self, images: Tensor) -> list[Tensor]:
        return [features.permute(0, 2, 3, 1) for features in self.stages(self.normalise(images))]
