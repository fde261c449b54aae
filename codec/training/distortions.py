"""The distortions that a recipe can name. Each maps two batches to a differentiable value an image."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...metric import MLCLIPSim, ResNetSimilarity
from ..networks.config import STRIDE
from .recipe import Recipe, Term

Distortion = Callable[[Tensor, Tensor], Tensor]


def build_distortion(term: Term, recipe: Recipe, device: torch.device) -> Distortion:
    if term.name == "mse":
        return _mse
    if term.name == "clipsim":
        return _dissimilarity(MLCLIPSim.load(device=device, precision=recipe.precision))
    similarity = ResNetSimilarity().to(device)
    return _dissimilarity(torch.compile(similarity, dynamic=False) if recipe.compile else similarity)


def _mse(reference: Tensor, distorted: Tensor) -> Tensor:
    error = distorted - reference
    return (error * error).mean((1, 2, 3))


def _dissimilarity(similarity: Callable[[Tensor, Tensor], Tensor]) -> Distortion:
    def distortion(reference: Tensor, distorted: Tensor) -> Tensor:
        # A random shift stops the codec from learning where the measure's own patches fall.
        shift = torch.randint(-STRIDE // 2, STRIDE // 2, (2,)).tolist()
        reference, distorted = (
            x.permute(0, 2, 3, 1).roll(shift, (1, 2)).permute(0, 3, 1, 2) for x in (reference, distorted)
        )
        return 1 - similarity(reference, distorted)

    return distortion
