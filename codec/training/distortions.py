"""The distortions that a recipe can name. Each maps two batches to a differentiable value an image."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...metric import MEASURES, load_measure
from ...metric.clip_tower import ClipTower
from ...metric.precision import choose_dtype
from .recipe import Recipe, Term
from .ugicm import UgIcm
from .views import shifted

# The third argument is each crop's object, as in `Batch.boxes`.
Distortion = Callable[[Tensor, Tensor, Tensor], Tensor]


def backbone_of(term: Term) -> str | None:
    return (
        {"mse": None, "ugicm": "clip"}[term.name]
        if term.name not in MEASURES
        else MEASURES[term.name].backbone
    )


def build_distortion(term: Term, recipe: Recipe, device: torch.device) -> Distortion:
    if term.name == "ugicm":
        return UgIcm(ClipTower(choose_dtype(recipe.precision, device), patch=32)).to(device)
    measure = load_measure("psnr" if term.name == "mse" else term.name, device, recipe.precision)
    if backbone_of(term) is None:
        return lambda reference, distorted, _: measure.distortion(reference, distorted)
    if recipe.compile:
        measure.speed_up()
    return lambda reference, distorted, _: measure.distortion(*shifted(reference, distorted, term.zoom))
