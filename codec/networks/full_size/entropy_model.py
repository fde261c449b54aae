"""What the schedule runs in a full-size network."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ...bitstream.tables import SMALLEST_SCALE
from ..checkerboard import take
from ..config import NetworkConfig
from ..convolution import MapConv
from ..schedule import Schedule, SliceCoder, Step
from ..sources import Gaussian, Source, Tabulated
from .blocks import LATENT, SLICE, WIDTH, Chain, at_least
from .contexts import CONTEXT, HIDDEN, GlobalInterContext, GlobalIntraContext, LocalContext
from .hyperprior import FactorisedPrior, HyperSynthesis


def _convolutions(*widths: int) -> Chain:
    return Chain(*(MapConv(inputs, outputs, 3) for inputs, outputs in pairwise(widths)))


class HalfCoder(nn.Module):
    """MLIC++'s entropy parameters and latent residual prediction as published, for half of a slice."""

    def __init__(self, config: NetworkConfig, start: int, inputs: int) -> None:
        super().__init__()
        self.channels = slice(start, start + SLICE)
        self.scale_and_mean = Chain(
            *(nn.Linear(*pair) for pair in pairwise((inputs, 320, 256, 128, 2 * SLICE)))
        )
        known = LATENT + start + SLICE
        tapering = [known - (known - SLICE) * quarters // 4 for quarters in (1, 2, 3)]
        self.residual = _convolutions(known, *(tapering if config.full_size == 2023 else (224, 128)), SLICE)

    def forward(self, source: Source, step: Step, features: list[Tensor]) -> Tensor:
        log_step = step.log_steps[..., self.channels]
        scale, mean = self.scale_and_mean(torch.cat(features, dim=-1)).to(log_step.dtype).chunk(2, dim=-1)
        prediction = Gaussian(mean, log_step.exp(), at_least(scale, SMALLEST_SCALE).log())
        values = mean + step.ask(source, self.channels, prediction)
        halves = (values, torch.zeros_like(values)) if step.anchors is None else (step.anchors, values)
        known = torch.cat([step.hyper[..., LATENT:], *step.earlier, step.board.join(*halves)], dim=-1)
        return values + 0.5 * take(self.residual(known), step.half).tanh()


class Slice(SliceCoder):
    """The contexts and the two half coders of the 32 channels from `start`."""

    def __init__(self, config: NetworkConfig, start: int) -> None:
        super().__init__()
        anchor_inputs, other_inputs = 2 * LATENT, CONTEXT
        self.local = LocalContext()
        if start:
            self.channel = _convolutions(start, WIDTH, HIDDEN, HIDDEN)
            self.inter, self.intra = GlobalInterContext(start), GlobalIntraContext()
            anchor_inputs += CONTEXT + HIDDEN
            other_inputs += CONTEXT
        self.anchors = HalfCoder(config, start, anchor_inputs)
        self.others = HalfCoder(config, start, anchor_inputs + other_inputs)


class EntropyModel(Schedule):
    """MLIC++'s multi-reference entropy model as published: ten slices, and one rate."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.prior, self.hyper_synthesis = FactorisedPrior(), HyperSynthesis()
        self.slices = nn.ModuleList(Slice(config, start) for start in range(0, LATENT, SLICE))

    def predict_hyper_latent(self, quality: Tensor, shape: tuple[int, ...]) -> Tabulated:
        return self.prior(shape)

    def log_steps_at(self, quality: Tensor) -> Tensor:
        return quality.new_zeros(len(quality), 1, LATENT)
