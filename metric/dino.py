"""ML-CLIPSim's cosine on DINO's ViT-S/16 (Caron et al., arXiv 2104.14294), whose patches follow objects."""

from typing import Any

import torch
from torch import Tensor

from .hub import loading
from .measure import Measure, Normalise, cosine

BACKBONE, BLOCKS = "vit_small_patch16_224.dino", [2, 5, 8, 11]


class DinoSimilarity(Measure):
    """The mean cosine between two batches' patch tokens, over every third block."""

    def __init__(self) -> None:
        import timm

        super().__init__()
        with loading(BACKBONE):
            network: Any = timm.create_model(
                BACKBONE, pretrained=True, dynamic_img_size=True, dynamic_img_pad=True
            )
        self.normalise = Normalise(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
        self.network = network.requires_grad_(False)

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        layers = zip(self._tokens(reference), self._tokens(distorted), strict=True)
        return torch.stack([cosine(first, second).mean(1) for first, second in layers]).mean(0)

    def _tokens(self, images: Tensor) -> list[Tensor]:
        return self.network.forward_intermediates(
            self.normalise(images), BLOCKS, norm=True, output_fmt="NLC", intermediates_only=True
        )
