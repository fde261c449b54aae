"""Stand-ins for convolutions and blocks, which export as ONNX Runtime's 8-bit operators.

They hold weights and describe a graph. They compute nothing in torch.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ...engine.graphs import RUNTIME_DOMAIN
from ...engine.weights import Module
from ...networks.compact.transforms import Analysis, GatedBlock, Stage, Synthesis, UpStage
from ...networks.convolution import MapConv
from ...networks.parser import IntegerConv
from .calibration import Watcher

Transform = TypeVar("Transform", Analysis, Synthesis)
Watchers = dict[nn.Module, Watcher]
MIDDLE, HIGHEST = 128, 127  # the level that stands for zero in a signed activation, and those above it


def _operator(name: str, inputs: list[Tensor], like: Tensor, channels: int, **attributes: Any) -> Tensor:
    dtype = torch.float32 if name == "MatMulIntegerToFloat" else torch.uint8
    domain, version = ("", None) if name == "QuantizeLinear" else (f"{RUNTIME_DOMAIN}::", 1)
    shape = *like.shape[:-1], channels
    return torch.onnx.ops.symbolic(
        domain + name, inputs, attributes, dtype=dtype, shape=shape, version=version
    )


def _levels(zero: int, step: float = 1.0) -> list[Tensor]:
    """How an operator is to read or write a uint8 activation."""
    return [torch.tensor(step), torch.tensor(zero, dtype=torch.uint8)]


def _step(peak: Tensor) -> Tensor:
    return peak / HIGHEST


class Int8Conv(nn.Module):
    """From a channels-last uint8 map to another: `(weight * x + bias) * scale`, about the level `zero`."""

    def __init__(self, weight: Tensor, bias: Tensor, scale: Tensor, zero: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Buffer(weight.to(torch.int8)), nn.Buffer(bias.to(torch.int32))
        self.scale, self.zero = nn.Buffer(scale), zero

    def forward(self, x: Tensor) -> Tensor:
        outputs, inputs, kernel, _ = self.weight.shape
        weights = self.weight, self.scale, torch.tensor(0, dtype=torch.int8)
        operands = [x, *_levels(self.zero), *weights, *_levels(self.zero), self.bias]
        shape = {"pads": [kernel // 2] * 4, "group": x.shape[-1] // inputs, "channels_last": 1}
        return _operator("QLinearConv", operands, x, outputs, **shape)


class Int8Projection(nn.Module):
    """A 1×1 convolution from a map in levels of `step_in` to a float one in levels of `step_out`."""

    def __init__(self, watcher: Watcher, step_in: Tensor, step_out: Tensor) -> None:
        super().__init__()
        assert watcher.layer.bias is not None
        weight, scale = watcher.integers(step_in)
        self.weight, self.scale = nn.Buffer(weight.flatten(1).T.contiguous()), nn.Buffer(scale / step_out)
        self.bias = nn.Buffer(watcher.layer.bias / step_out)

    def forward(self, x: Tensor) -> Tensor:
        (inputs, outputs), (step, zero) = self.weight.shape, _levels(MIDDLE)
        if x.is_floating_point():
            x = _operator("QuantizeLinear", [x, step, zero], x, inputs)
        operands = [x, self.weight, step, self.scale, zero, torch.tensor(0, dtype=torch.int8), self.bias]
        return _operator("MatMulIntegerToFloat", operands, x, outputs)


class Int8Block(nn.Module):
    """A gated block whose correction is found in 8 bits. The map that it corrects stays float.

    It takes that map in levels of `unit`, which has one for each channel.
    """

    def __init__(self, block: GatedBlock, unit: Tensor, watchers: Watchers) -> None:
        super().__init__()
        hidden = block.mix.in_channels
        # The gate is clamped to ±1 after its offset, so it needs levels only as far as that offset moves.
        offsets = block.gate_offset(torch.arange(101.0, device=unit.device))[:, 0]
        self.gate_offset, self.middle_offset = (
            block.gate_offset,
            nn.Buffer((offsets.amax(0) + offsets.amin(0)) / 2),
        )
        self.offset_step = max((offsets - self.middle_offset).abs().max().item(), 1e-3) / HIGHEST
        self.gate_step = 1 / HIGHEST + self.offset_step

        self.value, self.gate, step_in = nn.Sequential(), nn.Sequential(), unit
        layers = [layer for layer in (block.expand, block.depthwise) if isinstance(layer, MapConv)]
        for layer in layers:
            assert layer.bias is not None
            step_out, bias = _step(watchers[layer].peak_out), layer.bias.clone()
            if layer is layers[-1]:
                step_out[hidden:] = self.gate_step
                bias[hidden:] += self.middle_offset
            weight, scale = watchers[layer].integers(step_in)
            bias = (bias / scale).round().clamp(-(2**30), 2**30)
            for branch, rows in ((self.value, slice(hidden)), (self.gate, slice(hidden, None))):
                branch.append(Int8Conv(weight[rows], bias[rows], (scale / step_out)[rows], MIDDLE))
            step_in = step_out

        self.mix = Int8Projection(watchers[block.mix], step_in[:hidden], unit)

    def forward(self, x: Tensor, quality: Tensor, switch: Tensor | None) -> Tensor:
        (hidden, width), whole = self.mix.weight.shape, _levels(MIDDLE)
        within_one, offset_levels = _levels(MIDDLE, 1 / HIGHEST), _levels(MIDDLE, self.offset_step)
        levels = _operator("QuantizeLinear", [x, *whole], x, width)
        offset = (self.gate_offset(quality) - self.middle_offset)[:, None]
        offset = _operator("QuantizeLinear", [offset, *offset_levels], offset, hidden)
        gate = [self.gate(levels), *_levels(MIDDLE, self.gate_step)]
        gate = _operator("QLinearAdd", [*gate, offset, *offset_levels, *within_one], x, hidden)
        gated = _operator("QLinearMul", [self.value(levels), *whole, gate, *within_one, *whole], x, hidden)
        return x + self.mix(gated)


class Scaling(nn.Module):
    """Takes a block's place, and multiplies each channel."""

    def __init__(self, factors: Tensor) -> None:
        super().__init__()
        self.factors = nn.Buffer(factors)

    def forward(self, x: Tensor, quality: Tensor, switch: Tensor | None) -> Tensor:
        return x * self.factors


def levels_of(picture: Tensor) -> Tensor:
    """Stands in for `as_levels`."""
    return _operator("QuantizeLinear", [picture, *_levels(0, 1 / 255)], picture, picture.shape[-1])


def exact_int8(parser: Module) -> Module:
    """Returns a copy of a parser, with layers that export as the same arithmetic."""
    parser = deepcopy(parser)
    for name, layer in list(parser.named_modules()):
        if isinstance(layer, IntegerConv):
            with torch.no_grad():
                parser.set_submodule(name, Int8Conv(*layer.integers(), zero=0))
    return parser


@torch.no_grad()
def nearly_int8(transform: Transform, samples: Sequence[tuple], latent_too: bool = False) -> Transform:
    """Returns a copy of a transform with 8-bit blocks. Their ranges are those on `samples` of its arguments.

    The whole picture passes through the rescalings, so they stay float. With `latent_too`, a synthesis's
    first and largest is in 8 bits, which clips whatever in the latent lies beyond the samples' range.
    """
    transform, is_synthesis = deepcopy(transform), isinstance(transform, Synthesis)
    stages = [stage for stage in transform.stages if isinstance(stage, Stage)]
    layers = (layer for layer in transform.stages.modules() if isinstance(layer, MapConv))
    watchers: Watchers = {layer: Watcher(layer) for layer in layers}
    for arguments in samples:
        transform(*arguments)

    # Each stage's map is held in levels, so that no block has to scale it. Pixels are held as they are.
    units = [_unit(stage, watchers) for stage in stages]
    finer_units = [*units[1:], torch.ones(3)] if is_synthesis else [torch.ones(3), *units[:-1]]
    for stage, unit, finer_unit in zip(stages, units, finer_units, strict=True):
        blocks = [Int8Block(block, unit, watchers) for block in stage.blocks if isinstance(block, GatedBlock)]
        stage.blocks, folded = nn.ModuleList(blocks), finer_unit.repeat(stage.side**2)
        step_in, step_out = (unit, folded) if is_synthesis else (folded, unit)
        if latent_too and stage is stages[0]:
            stage.add_module("rescale", Int8Projection(watchers[stage.rescale], step_in, step_out))
        else:
            _scale(stage.rescale, step_in, step_out)
    if is_synthesis:
        stages[0].blocks.insert(0, Scaling(1 / units[0]))
    else:
        stages[-1].blocks.append(Scaling(units[-1]))
    return transform


def _unit(stage: Stage, watchers: Watchers) -> Tensor:
    """What one level is worth in each channel of a stage's map."""
    rescale = watchers[stage.rescale]
    peaks = [watchers[block.expand].peak_in for block in stage.blocks if isinstance(block, GatedBlock)]
    peaks.append(rescale.peak_in if isinstance(stage, UpStage) else rescale.peak_out)
    return _step(torch.stack(peaks).amax(0))


def _scale(layer: MapConv, step_in: Tensor, step_out: Tensor) -> None:
    """Makes a float layer take and give levels. Its weights are rounded to what the file holds."""
    assert layer.bias is not None
    layer.weight.copy_((layer.weight * (step_in / step_out[:, None])[:, :, None, None]).half())
    layer.bias /= step_out
