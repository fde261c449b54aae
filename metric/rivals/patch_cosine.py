"""ML-CLIPSim's patch cosine on small networks: far cheaper signals for training."""

from typing import Any

import torch
from torch import Tensor

from ...common.pretrained import loading
from ..measure import Measure, Normalise, cosine

DINO, DINO_BLOCKS = "vit_small_patch16_224.dino", [2, 5, 8, 11]


class FeatureSimilarity(Measure):
    """The mean cosine between two batches' features, over some layers of a timm network."""

    def __init__(self, backbone: str, **options: Any) -> None:
        import timm

        super().__init__()
        with loading(backbone):
            self.network: Any = timm.create_model(backbone, pretrained=True, **options)
        self.network.eval().requires_grad_(False)
        self.normalise = Normalise(self.network.pretrained_cfg["mean"], self.network.pretrained_cfg["std"])

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        both = map(self.features, (reference, distorted))
        return torch.stack([cosine(*pair).flatten(1).mean(1) for pair in zip(*both, strict=True)]).mean(0)

    def features(self, images: Tensor) -> list[Tensor]:
        """Returns each layer's features of RGB in [0, 1], with channels last."""
        return self._layers(self.normalise(images))

    def _layers(self, images: Tensor) -> list[Tensor]:
        raise NotImplementedError


class ConvolutionalSimilarity(FeatureSimilarity):
    """The mean cosine over a convolutional network's first `stages` stages."""

    def __init__(self, backbone: str, stages: int) -> None:
        from torch.fx.experimental.optimization import fuse

        super().__init__(backbone, features_only=True, feature_cls="getter", out_indices=range(1, stages + 1))
        self.network = fuse(self.network).requires_grad_(False)
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def _layers(self, images: Tensor) -> list[Tensor]:
        return [features.permute(0, 2, 3, 1) for features in self.network(images)]


class DinoSimilarity(FeatureSimilarity):
    """The mean cosine over every third block of DINO (Caron et al., arXiv 2104.14294).

    Its patches follow objects.
    """

    def __init__(self) -> None:
        super().__init__(DINO, dynamic_img_size=True, dynamic_img_pad=True)

    def _layers(self, images: Tensor) -> list[Tensor]:
        return self.network.forward_intermediates(
            images, DINO_BLOCKS, norm=True, output_fmt="NLC", intermediates_only=True
        )
