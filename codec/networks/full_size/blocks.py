"""Small parts of the published network, on channels-last maps."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..config import FULL_SIZE_LATENT
from ..convolution import MapConv
from ..layers import unfold

LATENT, WIDTH, SLICE = FULL_SIZE_LATENT, 192, 32
PEDESTAL = 2.0**-36


class _AtLeast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bound: float) -> Tensor:
        ctx.save_for_backward(x >= bound)
        return x.clamp(min=bound)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return gradient * (ctx.saved_tensors[0] | (gradient < 0)), None


def at_least(x: Tensor, bound: float) -> Tensor:
    """Clamps from below, with a gradient that can still lift a value off the bound."""
    return _AtLeast.apply(x, bound)  # pyright: ignore[reportReturnType]


class Gelu(nn.Module):
    """GELU, in place where no gradient is wanted."""

    def forward(self, x: Tensor) -> Tensor:
        # Fresh memory for a large map costs more than the arithmetic does.
        return F.gelu(x) if torch.is_grad_enabled() else torch.ops.aten.gelu_(x)


class Chain(nn.Sequential):
    """Layers with GELU between them."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__(layers[0])
        for layer in layers[1:]:
            self.extend([Gelu(), layer])


class Doubling(nn.Module):
    """A convolution to twice the scale."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.fourfold = MapConv(inputs, 4 * outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        return unfold(self.fourfold(x), 2)


class Energy(nn.Module):
    """What divisive normalisation (GDN) takes the root of."""

    def __init__(self) -> None:
        super().__init__()
        self.beta = nn.Parameter(torch.ones(WIDTH))
        self.gamma = nn.Parameter((0.1 * torch.eye(WIDTH) + PEDESTAL).sqrt())

    def forward(self, x: Tensor) -> Tensor:
        beta = at_least(self.beta, (1e-6 + PEDESTAL) ** 0.5).square() - PEDESTAL
        return F.linear(x * x, at_least(self.gamma, PEDESTAL**0.5).square() - PEDESTAL, beta)
