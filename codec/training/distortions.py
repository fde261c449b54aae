"""The distortions that a recipe can name. Each maps two batches to a differentiable value an image."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...common.devices import choose_dtype
from ...metric import MEASURES, load_measure
from ...metric.clipsim.tower import ClipTower
from ...metric.random_views import shifted
from ...metric.through import load_through, network_name
from .recipe import Recipe, Term
from .ugicm import UgIcm

# The third argument is each crop's object, as in `Batch.boxes`.
Distortion = Callable[[Tensor, Tensor, Tensor], Tensor]


def backbone_of(term: Term) -> str | None:
    """Returns the name of the network that a term looks through, if any."""
    if term.through:
        return network_name(term.through)
    if term.name == "mse":
        return None
    if term.name == "ugicm":
        return "clip"
    return MEASURES[str(term.name)].backbone


def build_distortion(term: Term, recipe: Recipe, device: torch.device) -> Distortion:
    """Builds a term's function of the originals, their decodings and their objects' boxes."""
    if term.name == "ugicm":
        return UgIcm(ClipTower(choose_dtype(recipe.precision, device), patch=32)).to(device)
    if term.through:
        measure = load_through(term.through, device)
    else:
        measure = load_measure("psnr" if term.name == "mse" else str(term.name), device, recipe.precision)
    if backbone_of(term) is None:
        return lambda reference, distorted, _: measure.distortion(reference, distorted)
    if recipe.compile:
        measure.speed_up()
    return lambda reference, distorted, _: measure.distortion(*shifted(reference, distorted, term.zoom))
