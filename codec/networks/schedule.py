"""The one loop over slices and checkerboard halves, shared by training, encoding and decoding."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .checkerboard import Checkerboard, take
from .config import STRIDE, NetworkConfig
from .contexts import ChannelContext, GlobalInterContext, GlobalIntraContext, LocalContext
from .cosine import cosine_basis
from .hyperprior import HYPER_STRIDE, HyperSynthesis
from .layers import QualityCurve, chain, with_magnitudes
from .sources import SMALLEST_SCALE, Prediction, Source


def _floored(raw_log_scale: Tensor) -> Tensor:
    return F.softplus(raw_log_scale) + math.log(SMALLEST_SCALE)


class HalfCoder(nn.Module):
    """Predicts one half of one slice, asks the source for it, and predicts what rounding lost."""

    def __init__(self, config: NetworkConfig, channels: slice, inputs: int) -> None:
        super().__init__()
        self.channels, count, width = channels, channels.stop - channels.start, config.head_width
        self.trunk = chain(inputs, width, width).append(nn.ReLU())
        self.mean_and_scale = chain(width, 2 * count, last_gain=0.1)
        self.residual = chain(width + count, width // 4, count, last_gain=0.1)

    def forward(self, source: Source, half: Tensor, features: list[Tensor], log_steps: Tensor) -> Tensor:
        log_step = log_steps[..., self.channels]
        hidden = self.trunk(torch.cat(features, dim=-1))
        mean, spread = self.mean_and_scale(hidden).to(log_step.dtype).chunk(2, dim=-1)
        prediction = Prediction(mean, log_step.exp(), _floored(2 * spread - log_step))
        symbols = source.symbols(lambda latents: take(latents.main[..., self.channels], half), prediction)
        residual = self.residual(torch.cat([hidden, symbols.clamp(-2, 2).to(hidden.dtype)], dim=-1))
        return mean + prediction.step * (symbols + 0.5 * residual.tanh())


class SliceCoder(nn.Module):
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

    def forward(
        self, source: Source, board: Checkerboard, hyper: Tensor, earlier: list[Tensor], log_steps: Tensor
    ) -> Tensor:
        maps = [hyper]
        if earlier:
            known = torch.cat(earlier, dim=-1)
            maps += [self.inter(known), self.channel(known)]
        anchors = self.anchors(source, board.anchors, [take(x, board.anchors) for x in maps], log_steps)

        seen = with_magnitudes(anchors).to(hyper.dtype)
        features = [take(x, board.others) for x in maps] + [self.local(seen, board)]
        if earlier:
            features.append(self.intra(earlier[-1], seen, board))
        return board.join(anchors, self.others(source, board.others, features, log_steps))


class Schedule(nn.Module):
    """Everything between the symbols and the decoded latent. It never sees the true one."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.hyper_mean = QualityCurve(config.hyper_channels)
        self.hyper_scale = QualityCurve(config.hyper_channels, middle=2.0, slope=0.5)
        self.hyper_synthesis = HyperSynthesis(config)
        # The same step for every cosine coefficient, in the units of the pixels.
        scales = cosine_basis(STRIDE, config.latent_channels)[1]
        self.log_steps = QualityCurve(config.latent_channels, middle=(0.35 / scales).log(), slope=-1.3)
        self.slices = nn.ModuleList(SliceCoder(config, index) for index in range(len(config.slices)))

    def forward(self, source: Source, quality: Tensor, board: Checkerboard) -> Tensor:
        hyper = self.hyper_synthesis(
            self._hyper_latent(source, quality, board), quality, board.rows, board.columns
        )
        log_steps = self.log_steps(quality)
        finished: list[Tensor] = []
        earlier: list[Tensor] = []
        for coder in self.slices:
            if finished:
                earlier.append(with_magnitudes(finished[-1]).to(hyper.dtype))
            finished.append(coder(source, board, hyper, earlier, log_steps))
        return torch.cat(finished, dim=-1)

    def _hyper_latent(self, source: Source, quality: Tensor, board: Checkerboard) -> Tensor:
        shape = (-1, math.ceil(board.rows / HYPER_STRIDE), math.ceil(board.columns / HYPER_STRIDE), -1)
        mean = self.hyper_mean(quality)[:, None]
        log_scale = _floored(self.hyper_scale(quality))[:, None].expand(shape)
        return mean + source.symbols(
            lambda latents: latents.hyper, Prediction(mean, mean.new_ones(()), log_scale)
        )
