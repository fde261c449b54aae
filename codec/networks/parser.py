"""The parser: a small integer network that gives each symbol its table, from earlier symbols alone.

Every activation is a whole number from 0 to 255, so every machine computes the same tables.
docs/reference/format.md proves it.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..bitstream.parser_layout import QUALITY_KNOTS, REACH, TABLE_COUNT
from .config import HYPER_STRIDE, NetworkConfig, ParserConfig
from .layers import QualityCurve, unfold

LARGEST_ACTIVATION, LARGEST_WEIGHT, LARGEST_BIAS = 255, 64, 2**21
# With more inputs, a sum could pass 2²⁴, beyond which float32 lacks some whole numbers.
MOST_INPUTS = (2**24 - LARGEST_BIAS) // (LARGEST_ACTIVATION * LARGEST_WEIGHT)
SMALLEST_SHIFT, LARGEST_SHIFT = 1, 14
UNIT = 32  # an activation of this size counts as 1, so that parameters have their usual sizes
# While it learns, the ladder goes on below table 0, so that all that is skipped still has a gradient.
RUNGS_BELOW = 3


def _rounded(x: Tensor) -> Tensor:
    """Rounds halves to even, and passes the gradient straight through."""
    return x.detach().round() + (x - x.detach())


class IntegerConv(nn.Module):
    """A convolution of a channels-last map, with whole weights and a right shift for each output."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        if inputs * kernel**2 > MOST_INPUTS:
            raise ValueError(f"a layer of the parser has at most {MOST_INPUTS} inputs")
        self.gain = gain
        self.weight = nn.Parameter(torch.randn(outputs, inputs, kernel, kernel) / (kernel * inputs**0.5))
        self.bias = nn.Parameter(torch.full((outputs,), 0.2))

    def integers(self) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the whole weights and biases, and the power of two that each output is multiplied by."""
        weight, bias = self.gain * self.weight, self.gain * UNIT * self.bias
        exponents = torch.frexp(weight.detach().abs().amax((1, 2, 3)) / LARGEST_WEIGHT).exponent
        scale = (1 << (-exponents).clamp(SMALLEST_SHIFT, LARGEST_SHIFT)).to(weight.dtype).reciprocal()
        weight = _rounded(weight / scale[:, None, None, None]).clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT)
        return weight, _rounded(bias / scale).clamp(-LARGEST_BIAS, LARGEST_BIAS), scale

    def sums(self, x: Tensor) -> Tensor:
        """Returns the outputs before they are rounded and clamped."""
        weight, bias, scale = self.integers()
        weight, bias = weight * scale[:, None, None, None], bias * scale
        return F.conv2d(x.permute(0, 3, 1, 2), weight, bias, padding=weight.shape[2] // 2).permute(0, 2, 3, 1)

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(_rounded(self.sums(x)), 0, LARGEST_ACTIVATION)


class TableHead(IntegerConv):
    """The layer whose outputs are table numbers. While it learns they are neither rounded nor clamped."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, gain=4 / UNIT)
        self.weight.data *= 0.1
        self.bias.data.fill_(1.75)

    def forward(self, x: Tensor) -> Tensor:
        return self.sums(x).float() if self.training else super().forward(x)


class SideReader(nn.Module):
    """Turns the hyper-latent and the quality into the first state, on whole 4×4 blocks of positions."""

    def __init__(self, hyper_channels: int, width: int) -> None:
        super().__init__()
        self.embed = IntegerConv(hyper_channels + len(QUALITY_KNOTS), 4 * width, gain=2)
        self.mix = IntegerConv(4 * width, 4 * width)
        self.spread = IntegerConv(4 * width, HYPER_STRIDE**2 * width)
        # The symbols are centred on 128.
        self.embed.weight.data[:, hyper_channels:] *= 0.3
        self.embed.bias.data -= 128 / UNIT * self.embed.weight.data[:, :hyper_channels].sum((1, 2, 3))

    def forward(self, features: Tensor) -> Tensor:
        return unfold(self.spread(self.mix(self.embed(features))), HYPER_STRIDE)


class Pass(nn.Module):
    """Takes in the symbols that the pass before read, and gives a table for each channel at each position."""

    def __init__(self, heard: int, channels: int, width: int) -> None:
        super().__init__()
        self.listen = IntegerConv(heard, width // 2) if heard else None
        inputs = width + width // 2 if heard else width
        self.near = IntegerConv(inputs, width // 2, 3)
        self.far = IntegerConv(width // 2, width // 2, 3)
        self.update = IntegerConv(inputs + width, width)
        self.head = TableHead(width, channels)
        # The state starts by passing through, so that a late pass learns as soon as an early one.
        self.update.weight.data *= 0.3
        self.update.weight.data[:, :width, 0, 0] += torch.eye(width)

    def forward(self, state: Tensor, heard: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Returns the next state and the table numbers. A number past the last table means the last."""
        if self.listen is not None:
            state = torch.cat([state, self.listen(heard).to(state.dtype)], dim=-1)
        near = self.near(state)
        state = self.update(torch.cat([state, near, self.far(near)], dim=-1))
        return state, self.head(state)


class Ladder(nn.Module):
    """The tables, from narrow to wide. Each is a mixture of three rounded Gaussians."""

    def __init__(self) -> None:
        super().__init__()
        rungs = torch.arange(-RUNGS_BELOW, TABLE_COUNT, dtype=torch.float32)
        # Narrow tables lie closer together, since a little more scale makes a 1 far more likely there.
        knots, scales = [-RUNGS_BELOW, 3, 11, 19, TABLE_COUNT - 1], [0.09, 0.115, 0.23, 0.6, 24]
        middle = torch.from_numpy(np.interp(rungs, knots, torch.tensor(scales).log())).float()
        self.log_scales = nn.Parameter(middle[:, None] + torch.tensor([0, 0.4, 1.4]))
        self.logits = nn.Parameter(torch.tensor([0, -2.0, -7]).repeat(len(rungs), 1))
        self.logits.data[:, 2] -= (19 - rungs).clamp(min=0) / 3

    def forward(self) -> Tensor:
        """Returns each rung's chances of the magnitudes 0 to `REACH`, and last of any larger one."""
        edges = torch.arange(REACH + 1, device=self.logits.device) + 0.5
        beyond = torch.erfc(edges / (2**0.5 * self.log_scales.exp()[..., None]))
        beyond = (self.logits.softmax(1)[..., None] * beyond).sum(1)
        return F.pad(beyond, (1, 0), value=1) - F.pad(beyond, (0, 1))


class Parser(nn.Module):
    """Each group of the latent's channels takes two passes: its anchors, then its other positions."""

    def __init__(self, network: NetworkConfig, config: ParserConfig) -> None:
        super().__init__()
        self.config, self.ladder = config, Ladder()
        self.hyper_tables = QualityCurve(network.hyper_channels, middle=2.4, slope=0.2)
        self.side = SideReader(network.hyper_channels, config.width)
        channels = [count for count in config.groups for _ in range(2)]
        self.passes = nn.ModuleList(Pass(*pair, config.width) for pair in pairwise([0, *channels]))

    def hyper_table_numbers(self, quality: Tensor) -> Tensor:
        """Returns the unrounded table number of each channel of the hyper-latent: (batch, 1, 1, channels)."""
        return 8 * self.hyper_tables(quality)[:, None]

    def forward(self, side: Tensor, loudness: Tensor) -> Tensor:
        """Returns every latent symbol's table number at once, from `side_features` and all their loudness."""
        _, rows, columns, _ = loudness.shape
        down, across = (torch.arange(length, device=side.device) for length in (rows, columns))
        is_anchor = ((down[:, None] + across) % 2 == 1)[..., None]
        state, heard, tables = self.side(side)[:, :rows, :columns], None, []
        for index, group in enumerate(loudness.split(list(self.config.groups), dim=-1)):
            state, of_anchors = self.passes[2 * index](state, heard)
            state, of_others = self.passes[2 * index + 1](state, group * is_anchor)
            tables.append(torch.where(is_anchor, of_anchors, of_others))
            heard = group
        return torch.cat(tables, dim=-1)
