"""Pixels to latent and back."""

import torch
from torch import Tensor, nn

from ..config import NetworkConfig
from ..convolution import MapConv
from .blocks import LATENT, WIDTH, Chain, Doubling, Energy, Gelu


class Plain(nn.Module):
    """A residual block that keeps the size."""

    def __init__(self, inputs: int = WIDTH, outputs: int = WIDTH) -> None:
        super().__init__()
        self.branch = Chain(MapConv(inputs, outputs, 3), MapConv(outputs, outputs, 3)).append(Gelu())
        self.skip = nn.Identity() if inputs == outputs else MapConv(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x).add_(self.skip(x))


class Rescaling(nn.Module):
    """A residual block that halves the size and normalises (GDN), or doubles it and undoes that."""

    def __init__(self, inputs: int, up: bool) -> None:
        super().__init__()
        first = Doubling(inputs, WIDTH) if up else MapConv(inputs, WIDTH, 3, stride=2)
        self.branch, self.energy = Chain(first, MapConv(WIDTH, WIDTH, 3)), Energy()
        self.skip = Doubling(inputs, WIDTH) if up else MapConv(inputs, WIDTH, 1, stride=2)
        self._root = Tensor.sqrt_ if up else Tensor.rsqrt_

    def forward(self, x: Tensor) -> Tensor:
        branch = self.branch(x)
        return self.skip(x).addcmul_(branch, self._root(self.energy(branch)))


class Analysis(nn.Module):
    """The published analysis transform g_a: from pixels to the latent."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        blocks = [block for inputs in (3, WIDTH, WIDTH) for block in (Rescaling(inputs, up=False), Plain())]
        self.blocks = nn.Sequential(*blocks, MapConv(WIDTH, LATENT, 3, stride=2))

    def forward(self, pixels: Tensor, quality: Tensor) -> Tensor:
        return self.blocks(pixels)


class Synthesis(nn.Module):
    """The published synthesis transform g_s: from the decoded latent to pixels."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        first = WIDTH if config.full_size == 2023 else LATENT
        blocks = [
            block for inputs in (first, WIDTH, WIDTH) for block in (Rescaling(inputs, up=True), Plain())
        ]
        self.blocks, self.to_pixels = nn.Sequential(Plain(LATENT, first), *blocks), Doubling(WIDTH, 3)

    def forward(self, latent: Tensor, quality: Tensor, for_machines: Tensor) -> Tensor:
        x = self.blocks(latent)
        with torch.autocast(x.device.type, enabled=False):
            return self.to_pixels(x.float())
