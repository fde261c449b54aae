"""The block cosine transform that a new network starts as, so that training begins from a working codec."""

import torch
from torch import Tensor

OPPONENT_COLOURS = ((1.0, 1.0, 1.0), (1.0, 0.0, -1.0), (1.0, -2.0, 1.0))
COLOUR_SPREADS = (1.0, 0.2, 0.08)


def cosine_basis(side: int, count: int) -> tuple[Tensor, Tensor]:
    """Returns the `count` strongest orthonormal patterns, as (count, side, side, 3), and a scale for each.

    The scale is the square root of a coefficient's typical spread in photos. Dividing by it leaves neither
    the activations nor the weights with a wide range.
    """
    index = torch.arange(float(side))
    waves = torch.cos(torch.pi * index[:, None] * (index + 0.5) / side)
    patterns = torch.einsum("uy,vx,kc->kuvyxc", waves, waves, torch.tensor(OPPONENT_COLOURS)).flatten(0, 2)
    patterns /= patterns.square().sum((1, 2, 3), keepdim=True).sqrt()
    frequency = torch.hypot(index[:, None], index).clamp(min=0.3) / side
    spreads = (0.035 * torch.tensor(COLOUR_SPREADS)[:, None, None] * frequency**-1.3).flatten()
    strongest = spreads.argsort(descending=True, stable=True)[:count]
    return patterns[strongest], spreads[strongest].sqrt()
