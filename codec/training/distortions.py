"""The distortions that a recipe can name. Each maps two batches to a differentiable value an image."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ...metric import MEASURES, load_measure
from ...metric.clip_tower import ClipTower
from ...metric.measure import Measure
from ...metric.precision import choose_dtype
from ..networks.config import STRIDE
from .recipe import Recipe, Term
from .ugicm import UgIcm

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
    return _through_a_window(measure, term.zoom)


def _through_a_window(measure: Measure, zoom: float) -> Distortion:
    """A random shift stops the codec from learning where the measure's own patches fall."""

    def distortion(reference: Tensor, distorted: Tensor, _: Tensor) -> Tensor:
        side, device = reference.shape[-1], reference.device
        window = round(side / zoom)
        starts = torch.randint(-STRIDE // 2, side - window + STRIDE // 2, (2, 1), device=device)
        rows, columns = (starts + torch.arange(window, device=device)) % side
        places = (rows[:, None] * side + columns).flatten()

        def view(images: Tensor) -> Tensor:
            pixels = images.permute(0, 2, 3, 1).flatten(1, 2).index_select(1, places)
            images = pixels.unflatten(1, (window, window)).permute(0, 3, 1, 2)
            return images if window == side else F.interpolate(images, side, mode="bilinear")

        return measure.distortion(view(reference), view(distorted))

    return distortion
