"""ML-CLIPSim's cosine on ResNet-18: a far cheaper signal for the early part of training."""

from typing import Any

import torch
from torch import Tensor, nn

from .comparison import check_batches, cosine
from .hub import loading

BACKBONE = "resnet18.a1_in1k"


class ResNetSimilarity(nn.Module):
    """The mean cosine between two batches' features, over the first three stages."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        import timm
        from torch.fx.experimental.optimization import fuse

        super().__init__()
        with loading(BACKBONE):
            stages: Any = timm.create_model(
                BACKBONE, pretrained=True, features_only=True, out_indices=(1, 2, 3)
            )
        self.register_buffer("mean", torch.tensor(stages.pretrained_cfg["mean"])[:, None, None])
        self.register_buffer("deviation", torch.tensor(stages.pretrained_cfg["std"])[:, None, None])
        self.stages = fuse(stages.eval()).requires_grad_(False)
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def forward(self, reference: Tensor, distorted: Tensor) -> Tensor:
        check_batches(reference, distorted)
        layers = zip(self._features(reference), self._features(distorted), strict=True)
        return torch.stack([cosine(first, second).mean((1, 2)) for first, second in layers]).mean(0)

    def _features(self, images: Tensor) -> list[Tensor]:
        images = ((images.clamp(0, 1) - self.mean) / self.deviation).contiguous(
            memory_format=torch.channels_last
        )
        return [features.permute(0, 2, 3, 1) for features in self.stages(images)]
