"""Small parts shared by the transforms and the entropy model.

The entropy model keeps channels last: a map is (batch, rows, columns, channels) and a set of positions is
(batch, positions, channels).
"""

from itertools import pairwise

import torch
from torch import Tensor, nn


def quality_basis(quality: Tensor) -> Tensor:
    """Returns three Legendre polynomials of qualities in [0, 100], shaped (batch, 3)."""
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


def chain(*widths: int, last_gain: float = 1.0) -> nn.Sequential:
    """Builds linear layers of these widths, with ReLU between them."""
    linears = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths)]
    for linear in linears:
        nn.init.normal_(linear.weight, std=linear.in_features**-0.5)
        nn.init.zeros_(linear.bias)
    linears[-1].weight.data *= last_gain
    layers = nn.Sequential(linears[0])
    for linear in linears[1:]:
        layers.extend([nn.ReLU(inplace=True), linear])
    return layers


def linear_attention(queries: Tensor, keys: Tensor, values: Tensor, heads: int = 2) -> Tensor:
    """Attends over every position, in time linear in their number. All are (batch, positions, channels)."""
    queries, keys, values = (
        x.unflatten(-1, (heads, -1)).permute(0, 2, 3, 1) for x in (queries, keys, values)
    )
    summary = values @ keys.softmax(-1).mT
    return (summary @ queries.softmax(-2)).flatten(1, 2).mT


def small_products(left: Tensor, right: Tensor) -> Tensor:
    """Returns `left @ right` for stacks of tiny matrices, where one side is a vector."""
    if torch.compiler.is_exporting():
        return left @ right
    # torch multiplies such stacks more slowly than it does this.
    if right.shape[-1] == 1:
        return (left * right.mT).sum(-1, keepdim=True)
    return (left.mT * right).sum(-2, keepdim=True)


def with_magnitudes(latent: Tensor) -> Tensor:
    """Appends each value's compressed magnitude: means follow from values, and scales from magnitudes."""
    return torch.cat([latent, torch.log(1 + 4 * latent.abs())], dim=-1)


def fold(x: Tensor, side: int) -> Tensor:
    """Makes each square block of a map one position, with `side`² times the channels."""
    return x.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3).flatten(3)


def unfold(x: Tensor, side: int) -> Tensor:
    """Undoes `fold`."""
    return x.unflatten(3, (side, side, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


def blocks_in(length: int, side: int) -> int:
    """Returns how many blocks it takes to cover a length."""
    return (length + side - 1) // side


def pad_to_multiple(x: Tensor, multiple: int) -> Tensor:
    """Repeats a map's last row and column until its sides are multiples of `multiple`."""
    for dim in (1, 2):
        length = x.shape[dim]
        # An exported graph must suit every size.
        if torch.compiler.is_exporting() or length % multiple:
            places = torch.arange(blocks_in(length, multiple) * multiple, device=x.device)
            x = x.index_select(dim, places.clamp(max=length - 1))
    return x
