"""The whole MLIC++ network."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from . import compact, full_size
from .checkerboard import Checkerboard
from .config import NetworkConfig
from .sources import CountingSource, Latents


class Estimate(NamedTuple):
    """Decoded images, and each one's bits a pixel: as rounded, and under noise, which has a gradient."""

    images: Tensor
    bpp: Tensor
    noisy_bpp: Tensor


class Network(nn.Module):
    """The analysis and synthesis transforms, the hyper-analysis, and the entropy model as `schedule`."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        parts = full_size if config.full_size else compact
        self.analysis = parts.Analysis(config)
        self.hyper_analysis = parts.HyperAnalysis(config)
        self.schedule = parts.EntropyModel(config)
        self.synthesis = parts.Synthesis(config)

    def analyse(self, pixels: Tensor, quality: Tensor) -> Latents:
        """Returns the latent and the hyper-latent of (batch, height, width, 3) pixels in [0, 1]."""
        latent = self.analysis(pixels, quality)
        return Latents(latent.float(), self.hyper_analysis(latent, quality).float())

    def forward(
        self,
        images: Tensor,
        quality: Tensor,
        board: Checkerboard,
        softness: Tensor | float = 0.0,
        for_machines: Tensor | None = None,
    ) -> Estimate:
        """Codes (batch, 3, height, width) images without writing bytes. The rate comes from likelihoods."""
        source = CountingSource(self.analyse(images.permute(0, 2, 3, 1), quality), softness)
        for_machines = torch.ones_like(quality) if for_machines is None else for_machines
        pixels = self.synthesis(self.schedule(source, quality, board), quality, for_machines)
        area = images[0, 0].numel()
        return Estimate(pixels.permute(0, 3, 1, 2), source.bits / area, source.noisy_bits / area)
