"""Convolution over channels-last maps, by whichever way is quickest."""

from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Winograd's method interpolates at these points and at infinity. Of the usual sets, it loses least precision.
POINTS = (0, 1, -1, 0.5, -2)
TILE = len(POINTS) + 1
TILES_AT_ONCE = 384
NARROWEST_FOR_WINOGRAD = 96


class MapConv(nn.Conv2d):
    """Pads with zeros, so that only a stride changes the size."""

    def __init__(self, inputs: int, outputs: int, kernel: int, groups: int = 1, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=kernel // 2, groups=groups)

    def forward(self, input: Tensor) -> Tensor:
        assert self.bias is not None
        if self._suits_winograd(input):
            return _winograd(input, self.weight, self.bias)
        if input.dtype == torch.float64 and self.stride == (1, 1):
            return _tap_by_tap(input, self.weight, self.bias)
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def _suits_winograd(self, x: Tensor) -> bool:
        if (
            min(self.weight.shape[:2]) < NARROWEST_FOR_WINOGRAD
            or self.kernel_size[0] == 1
            or self.stride[0] > 1
        ):
            return False
        # It magnifies rounding errors, so it cannot take bfloat16.
        loose = torch.is_autocast_enabled("cpu") or torch.backends.mkldnn.matmul.fp32_precision in (
            "bf16",
            "tf32",
        )
        return x.is_cpu and not torch.is_grad_enabled() and (x.dtype == torch.float64 or not loose)


def _tap_by_tap(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """torch's float64 convolution copies the map for every tap. On a flat map, a tap is just a shift."""
    reach = weight.shape[2] // 2
    padded = F.pad(x, (0, 0, reach, reach, reach, reach))
    flat, pitch = padded.flatten(0, 2), padded.shape[2]
    output, count = bias.repeat(len(flat), 1), len(flat) - 2 * reach * (pitch + 1)
    accumulate = Tensor.addmm_ if weight.shape[1] == x.shape[-1] else Tensor.addcmul_
    for row, column in product(range(2 * reach + 1), repeat=2):
        accumulate(output[:count], flat[row * pitch + column :][:count], weight[:, :, row, column].T)
    return output.unflatten(0, padded.shape[:3])[:, : x.shape[1], : x.shape[2]]


@cache
def _transforms(kernel: int) -> list[np.ndarray]:
    """For tiles, for filters, and back to outputs. Each acts on a flattened square."""

    def at_points(terms: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    along_one_side = np.linalg.inv(at_points(TILE)).T, at_points(kernel), at_points(TILE - kernel + 1).T
    return [np.kron(matrix, matrix) for matrix in along_one_side]


def _winograd(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A quarter of the multiplications, for a 3×3 filter (Lavin and Gray, arXiv 1509.09308)."""
    outputs, inputs, kernel, _ = weight.shape
    for_tiles, for_filters, back = (torch.from_numpy(matrix).to(x.dtype) for matrix in _transforms(kernel))
    side, reach = TILE - kernel + 1, kernel // 2
    count, rows, columns, _ = x.shape
    down, across = -(-rows // side), -(-columns // side)
    filters = (for_filters @ weight.permute(2, 3, 0, 1).reshape(kernel**2, -1)).view(-1, outputs, inputs)
    result = x.new_empty(count, down, side, across, side, outputs)
    # A band at a time, so that its tiles stay in the cache.
    band = max(1, TILES_AT_ONCE // across)
    for image, first in product(range(count), range(0, down, band)):
        target = result[image, first : first + band]
        top, bottom = first * side - reach, (first + len(target)) * side + reach
        margins = 0, 0, reach, across * side - columns + reach, max(0, -top), max(0, bottom - rows)
        tiles = F.pad(x[image, max(0, top) : bottom], margins).unfold(0, TILE, side).unfold(1, TILE, side)
        spectra = (for_tiles @ tiles.permute(3, 4, 0, 1, 2).reshape(TILE**2, -1)).view(TILE**2, -1, inputs)
        products = x.new_empty(TILE**2, spectra.shape[1], outputs)
        for spectrum, filter, into in zip(spectra, filters, products, strict=True):
            torch.mm(spectrum, filter.T, out=into)
        blocks = (back @ products.flatten(1)).view(side, side, -1, across, outputs)
        torch.add(blocks.permute(2, 0, 3, 1, 4), bias, out=target)
    return result.flatten(3, 4).flatten(1, 2)[:, :rows, :columns]
