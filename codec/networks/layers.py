"""Small parts shared by the transforms and the entropy model.

The entropy model keeps channels last: a map is (batch, rows, columns, channels) and a set of positions is
(batch, positions, channels).
"""

from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def quality_basis(quality: Tensor) -> Tensor:
    """Legendre polynomials of qualities in [0, 100], shaped (batch, 3)."""
    t = quality / 50 - 1
    return torch.stack([torch.ones_like(t), t, 1.5 * t * t - 0.5], dim=-1)


class QualityCurve(nn.Module):
    """A learned vector that varies smoothly with quality, shaped (batch, 1, channels)."""

    def __init__(self, channels: int, middle: float | Tensor = 0.0, slope: float = 0.0) -> None:
        super().__init__()
        coefficients = torch.zeros(3, channels)
        coefficients[0], coefficients[1] = middle, slope
        self.coefficients = nn.Parameter(coefficients)

    def forward(self, quality: Tensor) -> Tensor:
        # Not a matrix product, which autocast would round.
        return (quality_basis(quality)[:, :, None] * self.coefficients).sum(1, keepdim=True)


class MapConv(nn.Conv2d):
    """A size-keeping convolution over a channels-last map."""

    def __init__(self, inputs: int, outputs: int, kernel: int, groups: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2, groups=groups)

    def forward(self, input: Tensor) -> Tensor:
        if input.dtype == torch.float64 and self.groups == 1:
            return self._tap_by_tap(input)
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def _tap_by_tap(self, x: Tensor) -> Tensor:
        """torch's float64 convolution copies the map for every tap. On a flat map, a tap is just a shift."""
        assert self.bias is not None
        reach = self.kernel_size[0] // 2
        padded = F.pad(x, (0, 0, reach, reach, reach, reach))
        flat, pitch = padded.flatten(0, 2), padded.shape[2]
        output, count = self.bias.repeat(len(flat), 1), len(flat) - 2 * reach * (pitch + 1)
        for row, column in product(range(2 * reach + 1), repeat=2):
            output[:count].addmm_(flat[row * pitch + column :][:count], self.weight[:, :, row, column].T)
        return output.unflatten(0, padded.shape[:3])[:, : x.shape[1], : x.shape[2]]


def chain(*widths: int, last_gain: float = 1.0) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    linears = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths)]
    for linear in linears:
        nn.init.normal_(linear.weight, std=linear.in_features**-0.5)
        nn.init.zeros_(linear.bias)
    linears[-1].weight.data *= last_gain
    return nn.Sequential(*[layer for linear in linears for layer in (nn.ReLU(), linear)][1:])


def with_magnitudes(latent: Tensor) -> Tensor:
    """Values beside their compressed magnitudes: means follow from the first, scales from the second."""
    return torch.cat([latent, torch.log(1 + 4 * latent.abs())], dim=-1)


def fold(x: Tensor, side: int) -> Tensor:
    """Each square block of a map becomes one position."""
    return x.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3).flatten(3)


def unfold(x: Tensor, side: int) -> Tensor:
    """The inverse of `fold`."""
    return x.unflatten(3, (side, side, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


def pad_to_multiple(x: Tensor, multiple: int) -> Tensor:
    """Repeats a map's last row and column."""
    for dim in (1, 2):
        if missing := -x.shape[dim] % multiple:
            x = torch.cat([x, *[x.narrow(dim, -1, 1)] * missing], dim)
    return x
