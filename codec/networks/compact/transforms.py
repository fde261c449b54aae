"""Pixels to latent and back, on channels-last maps."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config import FINISH_SIDE, STRIDE, NetworkConfig
from ..convolution import MapConv
from ..layers import QualityCurve, fold, unfold
from .cosine import cosine_basis

# Maps of this many values stay in a CPU's cache, and the allocator reuses their memory.
VALUES_IN_A_BAND, SHORTEST_BAND = 2**22, 16
FINISH_WIDTH = 32


class Depthwise(MapConv):
    """A 3×3 filter for each channel, which starts near the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, groups=channels)
        self.weight.data[:, :, 1, 1] += 1


class GatedBlock(nn.Module):
    """A residual block. Its gate is bounded, so no input can make a stack of them blow up."""

    def __init__(self, width: int, hidden: int, kernel: int, switched: bool) -> None:
        super().__init__()
        self.expand = MapConv(width, 2 * hidden, kernel)
        self.depthwise = Depthwise(2 * hidden) if kernel == 1 else nn.Identity()
        self.gate_offset = QualityCurve(hidden)
        self.switch_offset = nn.Parameter(torch.zeros(2 * hidden)) if switched else None
        self.mix = MapConv(hidden, width, 1)
        nn.init.normal_(self.expand.weight, std=self.expand.weight[0].numel() ** -0.5)
        self.expand.weight.data[hidden:] *= 2
        for parameter in self.mix.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, quality: Tensor, switch: Tensor | None) -> Tensor:
        """Adds the block's correction to a channels-last map.

        Without gradients, it changes `x` in place, a band of rows at a time.
        """
        if torch.is_grad_enabled():
            return x + self._correction(x, quality, switch)
        rows, reach = x.shape[1], max(1, self.expand.kernel_size[0] // 2)
        values = x[..., 0].numel() * self.expand.out_channels
        bands = math.ceil(values / VALUES_IN_A_BAND) if x.is_cpu else 1
        height = max(SHORTEST_BAND * reach, math.ceil(rows / bands))
        pending = None
        for top in range(0, rows, height):
            above = min(top, reach)
            correction = self._correction(x[:, top - above : top + height + reach], quality, switch)
            # A band is changed only once the next has read its edge.
            if pending:
                Tensor.add_(*pending)
            pending = x[:, top : top + height], correction[:, above : above + height]
        assert pending
        Tensor.add_(*pending)
        return x

    def _correction(self, x: Tensor, quality: Tensor, switch: Tensor | None) -> Tensor:
        expanded = self.depthwise(self.expand(x))
        if self.switch_offset is not None and switch is not None:
            expanded = expanded + (switch[:, None, None, None] * self.switch_offset).to(expanded.dtype)
        value, gate = expanded.chunk(2, dim=-1)
        gate = gate + self.gate_offset(quality)[:, None].to(gate.dtype)
        if torch.is_grad_enabled():
            return self.mix(value * F.hardtanh(gate))
        return self.mix(gate.clamp_(-1, 1).mul_(value))


class Stage(nn.Module):
    """A change of scale, and the blocks on its coarse side."""

    def __init__(self, side: int, weight: Tensor, blocks: list[GatedBlock]) -> None:
        super().__init__()
        self.side = side
        self.rescale = MapConv(weight.shape[1], weight.shape[0], 1)
        self.rescale.load_state_dict({"weight": weight[:, :, None, None], "bias": torch.zeros(len(weight))})
        self.blocks = nn.ModuleList(blocks)

    def refine(self, x: Tensor, quality: Tensor, switch: Tensor | None = None) -> Tensor:
        """Runs the stage's blocks."""
        for block in self.blocks:
            x = block(x, quality, switch)
        return x


class DownStage(Stage):
    """A stage of the analysis: it folds squares of positions into channels, and then refines."""

    def forward(self, x: Tensor, quality: Tensor) -> Tensor:
        return self.refine(self.rescale(fold(x, self.side)), quality)


class UpStage(Stage):
    """A stage of the synthesis: it refines, and then unfolds channels into squares of positions."""

    def forward(self, x: Tensor, quality: Tensor, switch: Tensor) -> Tensor:
        # Only the blocks' corrections may be bfloat16. Rounding the picture itself shifts flat colours.
        x = self.refine(x, quality, switch)
        with torch.autocast(x.device.type, enabled=False):
            return unfold(self.rescale(x), self.side)


class Finish(nn.Module):
    """Blocks at half scale, which add a correction to the picture. It starts as zero."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.embed = nn.Linear(3 * FINISH_SIDE**2, FINISH_WIDTH)
        self.blocks = nn.ModuleList(GatedBlock(FINISH_WIDTH, FINISH_WIDTH, 1, False) for _ in range(count))
        self.project = nn.Linear(FINISH_WIDTH, 3 * FINISH_SIDE**2, bias=False)
        # Pixels vary little, and their errors far less.
        self.embed.weight.data *= 8
        self.project.weight.data *= 0.3

    def forward(self, picture: Tensor, quality: Tensor) -> Tensor:
        start = self.embed(fold(picture, FINISH_SIDE))
        x = start.clone()
        for block in self.blocks:
            x = block(x, quality, None)
        return picture.add(unfold(self.project(x.sub_(start)), FINISH_SIDE), alpha=0.1)


def _stages(config: NetworkConfig, inverse: bool) -> list[Stage]:
    """Fine to coarse. Each starts as the change from one block cosine transform to the next larger."""
    counts, power = (config.synthesis_blocks, 1) if inverse else (config.analysis_blocks, -1)
    widths = (*config.widths, config.latent_channels)
    stages, finer, finer_side = [], torch.eye(3), 1
    for index, (width, hidden, count) in enumerate(zip(widths, config.hidden, counts, strict=True)):
        side = STRIDE >> (len(widths) - 1 - index)
        patterns, scales = cosine_basis(side, width)
        weight = (fold(patterns, finer_side) @ finer.T).flatten(1) * scales[:, None] ** power
        blocks = [
            GatedBlock(width, hidden, config.kernels[index], inverse and config.two_decodings)
            for _ in range(count)
        ]
        factor = side // finer_side
        stages.append(UpStage(factor, weight.T, blocks) if inverse else DownStage(factor, weight, blocks))
        finer, finer_side = patterns.flatten(1) / scales[:, None] ** power, side
    return stages


def as_levels(picture: Tensor) -> Tensor:
    """Rounds a picture near [0, 1] to uint8. It overwrites the picture."""
    return picture.mul_(255).round_().clamp_(0, 255).to(torch.uint8)


class Analysis(nn.Module):
    """The analysis transform g_a: from pixels to the latent, at 1/16 of their size."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_stages(config, inverse=False))

    def forward(self, pixels: Tensor, quality: Tensor) -> Tensor:
        """Takes (batch, height, width, 3) in [0, 1], whose sides are multiples of `STRIDE`."""
        x = pixels - 0.5
        for stage in self.stages:
            x = stage(x, quality)
        return x


class Synthesis(nn.Module):
    """The synthesis transform g_s: from the decoded latent to pixels."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.stages = nn.ModuleList(reversed(_stages(config, inverse=True)))
        self.finish = Finish(config.finish_blocks) if config.finish_blocks else None

    def forward(self, latent: Tensor, quality: Tensor, for_machines: Tensor) -> Tensor:
        """Returns float32 (batch, height, width, 3) near [0, 1], not clamped.

        `for_machines` is 1 or 0 for each image, and matters only to a network with two decodings.
        """
        x = latent.clone()
        for stage in self.stages:
            x = stage(x, quality, for_machines)
        return (self.finish(x, quality) if self.finish else x).add_(0.5)
