"""What the schedule runs in a compact network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...bitstream.tables import SMALLEST_SCALE
from ..config import STRIDE, NetworkConfig
from ..layers import QualityCurve, chain, with_magnitudes
from ..schedule import Schedule, SliceCoder, Step
from ..sources import Gaussian, Source
from .contexts import ChannelContext, GlobalInterContext, GlobalIntraContext, LocalContext
from .cosine import cosine_basis
from .hyperprior import HyperSynthesis


def _floored(raw_log_scale: Tensor) -> Tensor:
    return F.softplus(raw_log_scale) + math.log(SMALLEST_SCALE)


class HalfCoder(nn.Module):
    """MLIC++'s entropy parameters and latent residual prediction, for one half of one slice.

    It predicts each value's mean and scale, asks the source for the symbols, and predicts what rounding lost.
    """

    def __init__(self, config: NetworkConfig, channels: slice, inputs: int) -> None:
        super().__init__()
        self.channels, count, width = channels, channels.stop - channels.start, config.head_width
        self.trunk = chain(inputs, width, width).append(nn.ReLU(inplace=True))
        self.mean_and_scale = chain(width, 2 * count, last_gain=0.1)
        self.residual = chain(width + count, width // 4, count, last_gain=0.1)

    def forward(self, source: Source, step: Step, features: list[Tensor]) -> Tensor:
        log_step = step.log_steps[..., self.channels]
        hidden = self.trunk(torch.cat(features, dim=-1))
        mean, spread = self.mean_and_scale(hidden).to(log_step.dtype).chunk(2, dim=-1)
        prediction = Gaussian(mean, log_step.exp(), _floored(2 * spread - log_step))
        symbols = step.ask(source, self.channels, prediction)
        residual = self.residual(torch.cat([hidden, symbols.clamp(-2, 2).to(hidden.dtype)], dim=-1))
        return mean + prediction.step * (symbols + 0.5 * residual.tanh())


class Slice(SliceCoder):
    """The contexts and the two half coders of one slice of channels."""

    def __init__(self, config: NetworkConfig, index: int) -> None:
        super().__init__()
        start, count = sum(config.slices[:index]), config.slices[index]
        context, attention = config.context_width, config.attention_width
        anchor_inputs, other_inputs = config.hyper_width, context
        self.local = LocalContext(2 * count, context)
        if index:
            self.channel = ChannelContext(2 * start, context)
            self.inter = GlobalInterContext(2 * start, attention)
            self.intra = GlobalIntraContext(2 * config.slices[index - 1], 2 * count, attention)
            anchor_inputs += attention + context
            other_inputs += attention
        self.anchors = HalfCoder(config, slice(start, start + count), anchor_inputs)
        self.others = HalfCoder(config, slice(start, start + count), anchor_inputs + other_inputs)


class EntropyModel(Schedule):
    """MLIC++'s multi-reference entropy model, with a quantisation step that follows the quality."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.hyper_mean = QualityCurve(config.hyper_channels)
        self.hyper_scale = QualityCurve(config.hyper_channels, middle=2.0, slope=0.5)
        self.hyper_synthesis = HyperSynthesis(config)
        # The same step for every cosine coefficient, in the units of the pixels.
        scales = cosine_basis(STRIDE, config.latent_channels)[1]
        self.log_steps = QualityCurve(config.latent_channels, middle=(0.35 / scales).log(), slope=-1.3)
        self.slices = nn.ModuleList(Slice(config, index) for index in range(len(config.slices)))

    def predict_hyper_latent(self, quality: Tensor, shape: tuple[int, ...]) -> Gaussian:
        mean, log_scale = self.hyper_mean(quality), _floored(self.hyper_scale(quality))
        return Gaussian(mean[:, None].expand(shape), mean.new_ones(()), log_scale[:, None].expand(shape))

    def log_steps_at(self, quality: Tensor) -> Tensor:
        return self.log_steps(quality)

    def as_context(self, values: Tensor) -> Tensor:
        return with_magnitudes(values)
