"""R + λ·D, over every quality at once."""

import math

import torch
from torch import Tensor, nn

from ...common import processes
from ..networks.layers import quality_basis
from ..networks.network import Estimate
from .distortions import build_distortion
from .recipe import Recipe

STEERING_RATE = 0.01


def _log_line(at_lowest: float, at_highest: float) -> Tensor:
    """Coefficients on `quality_basis` of the logarithm of a geometric run from quality 0 to 100."""
    return torch.tensor([math.log(at_lowest * at_highest) / 2, math.log(at_highest / at_lowest) / 2, 0])


class Objective(nn.Module):
    """The training loss: bits a pixel, plus λ(quality) times the recipe's weighted distortions."""

    log_lambda: Tensor
    log_bpp: Tensor

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        super().__init__()
        self.terms = [(term, build_distortion(term, recipe, device)) for term in recipe.distortion]
        self.steers = recipe.target_bpp is not None
        self.register_buffer("log_lambda", _log_line(recipe.lambdas[0], recipe.lambdas[-1]).to(device))
        # With one rate, every crop weighs the same.
        guess = (1.0, 1.0) if recipe.one_rate else (0.04, 1.0)
        usual_bpp = recipe.target_bpp or guess
        self.register_buffer("log_bpp", _log_line(*usual_bpp).to(device))

    def lambdas(self, quality: Tensor) -> Tensor:
        """Returns λ at each quality."""
        return (quality_basis(quality) * self.log_lambda).sum(-1).exp()

    def usual_bpp(self, quality: Tensor) -> Tensor:
        """Returns the mean bits a pixel that each quality aims at."""
        return (quality_basis(quality) * self.log_bpp).sum(-1).exp()

    def forward(self, images: Tensor, boxes: Tensor, estimate: Estimate, quality: Tensor) -> Tensor:
        # A tenth of the bits matters alike at every rate, so the high rates must not drown out the low ones.
        importance = self.usual_bpp(quality) ** -0.75
        weights = importance * self.lambdas(quality)
        loss = (importance * estimate.noisy_bpp).mean()
        for term, distortion in self.terms:
            some = slice(term.images // processes.count()) if term.images else slice(None)
            values = distortion(images[some], estimate.images[some], boxes[some])
            loss = loss + term.weight * (weights[some] * values).mean()
        return loss

    @torch.no_grad()
    def steer(self, bpp: Tensor, quality: Tensor) -> None:
        """Nudges λ until each quality's mean rate is the recipe's target."""
        if self.steers:
            shortfall = (1 - bpp / self.usual_bpp(quality)).clamp(min=-4)
            nudge = (shortfall[:, None] * quality_basis(quality)).mean(0)
            self.log_lambda += STEERING_RATE * processes.averaged(nudge)
