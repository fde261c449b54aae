"""Convolution over channels-last maps, by whichever way is quickest."""

import math
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Winograd's method interpolates at these points and at infinity.
POINTS = (0, 1, -1, 0.5, -2)
TILE = len(POINTS) + 1
TILES_AT_ONCE = 192
NARROWEST_FOR_WINOGRAD = 96


class MapConv(nn.Conv2d):
    """A convolution of (batch, rows, columns, channels).

    It pads with zeros, so only a stride changes the size.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, groups: int = 1, stride: int = 1) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding=kernel // 2, groups=groups)

    def forward(self, input: Tensor) -> Tensor:
        assert self.bias is not None
        if torch.compiler.is_exporting() and self.kernel_size == self.stride == (1, 1):
            # ONNX's float convolution would move the channels to the front and back again.
            return F.linear(input, self.weight.flatten(1), self.bias)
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
        asked = torch.backends.mkldnn.matmul.fp32_precision  # pyright: ignore[reportAttributeAccessIssue]
        loose = torch.is_autocast_enabled("cpu") or asked in ("bf16", "tf32")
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
    down, across = math.ceil(rows / side), math.ceil(columns / side)
    taps = weight.permute(2, 3, 0, 1).reshape(kernel**2, -1)
    # A band at a time keeps its tiles in the cache, and lets every band use the same memory.
    band = min(down, max(1, TILES_AT_ONCE // across))
    tiles, spectra = x.new_empty(2, TILE**2, band * across, inputs)
    products, blocks = (x.new_empty(size**2, band * across, outputs) for size in (TILE, side))
    # With one band, each filter is needed once, so it is made just before.
    once = count == 1 and band == down
    filters = x.new_empty(TILE, outputs * inputs) if once else for_filters @ taps
    result = x.new_empty(count, math.ceil(down / band), band, side, across, side, outputs)
    for image, index in product(*map(range, result.shape[:2])):
        top, bottom = index * band * side - reach, (index + 1) * band * side + reach
        margins = 0, 0, reach, across * side - columns + reach, max(0, -top), max(0, bottom - rows)
        squares = F.pad(x[image, max(0, top) : bottom], margins).unfold(0, TILE, side).unfold(1, TILE, side)
        tiles.view(TILE, TILE, band, across, inputs).copy_(squares.permute(3, 4, 0, 1, 2))
        torch.mm(for_tiles, tiles.flatten(1), out=spectra.flatten(1))
        for some in map(slice, range(0, TILE**2, TILE), range(TILE, TILE**2 + 1, TILE)):
            made = torch.mm(for_filters[some], taps, out=filters) if once else filters[some]
            for spectrum, filter, into in zip(spectra[some], made, products[some], strict=True):
                torch.mm(spectrum, filter.view(outputs, inputs).T, out=into)
        torch.mm(back, products.flatten(1), out=blocks.flatten(1))
        torch.add(
            blocks.view(side, side, band, across, -1).permute(2, 0, 3, 1, 4), bias, out=result[image, index]
        )
    return result.view(count, -1, across * side, outputs)[:, :rows, :columns]
