"""Side information at 1/64 scale, and its learned prior."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...bitstream.tables import TOTAL_COUNT
from ..config import NetworkConfig
from ..convolution import MapConv
from ..sources import Tabulated
from .blocks import LATENT, WIDTH, Chain, Doubling

FILTERS = (1, 3, 3, 3, 3, 1)
FIRST_SPREAD = 10
REACH = 63


class HyperAnalysis(nn.Module):
    """The published hyper-analysis h_a: from the latent to the hyper-latent."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        later = (MapConv(WIDTH, WIDTH, 3, stride=stride) for stride in (1, 2, 1, 2))
        self.layers = Chain(MapConv(LATENT, WIDTH, 3), *later)

    def forward(self, latent: Tensor, quality: Tensor) -> Tensor:
        return self.layers(latent)


class HyperSynthesis(nn.Module):
    """The published hyper-synthesis h_s: from the hyper-latent to features at each latent position."""

    def __init__(self) -> None:
        super().__init__()
        wider = LATENT * 3 // 2
        self.layers = Chain(
            MapConv(WIDTH, LATENT, 3),
            Doubling(LATENT, LATENT),
            MapConv(LATENT, wider, 3),
            Doubling(wider, wider),
            MapConv(wider, 2 * LATENT, 3),
        )

    def forward(self, hyper_latent: Tensor, quality: Tensor, rows: int, columns: int) -> Tensor:
        return self.layers(hyper_latent)


class FactorisedPrior(nn.Module):
    """A learned distribution for each channel (Ballé et al., arXiv 1802.01436).

    Files are coded with `counts`. Those are stored with the weights, so no machine rounds them its own way.
    """

    median: Tensor
    counts: Tensor

    def __init__(self) -> None:
        super().__init__()
        slope = FIRST_SPREAD ** (-1 / (len(FILTERS) - 1))
        self.matrices = nn.ParameterList(
            torch.full((WIDTH, outputs, inputs), math.log(math.expm1(slope / outputs)))
            for inputs, outputs in pairwise(FILTERS)
        )
        self.biases = nn.ParameterList(torch.rand(WIDTH, outputs, 1) - 0.5 for outputs in FILTERS[1:])
        self.factors = nn.ParameterList(torch.zeros(WIDTH, outputs, 1) for outputs in FILTERS[1:-1])
        self.register_buffer("median", torch.zeros(WIDTH))
        self.register_buffer("counts", torch.ones(WIDTH, 2 * REACH + 2, dtype=torch.int32))

    def forward(self, shape: tuple[int, ...]) -> Tabulated:
        return Tabulated(self.median.expand(shape), self._likelihood, self.counts)

    @torch.no_grad()
    def tabulate(self) -> None:
        """Brings `counts` up to date: for the symbols 0, -1, 1, -2, 2, ... and last the escape."""
        symbols = self.median.new_tensor(sorted(range(-REACH, REACH + 1), key=abs))
        masses = self._likelihood(symbols[:, None].expand(-1, WIDTH)).T.double()
        masses = torch.cat([masses, 1 - masses.sum(1, keepdim=True)], dim=1)
        counts = (TOTAL_COUNT * masses).round().clamp(min=1)
        spare = TOTAL_COUNT - counts.sum(1, keepdim=True)
        self.counts.copy_(counts.scatter_add(1, counts.argmax(1, keepdim=True), spare))

    def _likelihood(self, symbols: Tensor) -> Tensor:
        values = (symbols + self.median).reshape(-1, 1, WIDTH).permute(2, 1, 0)
        with torch.autocast(values.device.type, enabled=False):
            low, high = self._logits(values - 0.5), self._logits(values + 0.5)
        # The sigmoid keeps its precision only on its lower side.
        sign = torch.where(low + high > 0, -1, 1)
        return ((sign * high).sigmoid() - (sign * low).sigmoid()).abs()[:, 0].T.reshape(symbols.shape)

    def _logits(self, x: Tensor) -> Tensor:
        for stage, (matrix, bias) in enumerate(zip(self.matrices, self.biases, strict=True)):
            x = F.softplus(matrix) @ x + bias
            if stage < len(self.factors):
                x = x + self.factors[stage].tanh() * x.tanh()
        return x
