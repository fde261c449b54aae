"""Teaching a synthesis with fewer blocks to draw what the full one does."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ....common.devices import autocast
from ....metric import load_measure
from ....metric.random_views import shifted
from ...networks.compact import Synthesis
from .fitting import Coded, descend

LEARNING_RATE = 1.5e-3
PIXELS_ALONE = 0.4  # the share of the steps that come before any measure, and are far cheaper
PIXEL_WEIGHT = 30


def fit_light(
    light: Synthesis,
    full: Synthesis,
    batches: Iterator[Coded],
    steps: int,
    through: Sequence[str],
    dtype: torch.dtype,
) -> None:
    """Fits `light` to the pictures of `full`: to their pixels, and to what the measures `through` see."""
    device = next(light.parameters()).device
    measures = [load_measure(name, device) for name in through]

    def loss_at(step: int) -> Tensor:
        batch = next(batches)
        inputs = batch.latent, batch.quality, torch.ones_like(batch.quality)
        with autocast(device, dtype):
            with torch.no_grad():
                target = full(*inputs).permute(0, 3, 1, 2)
            picture = light(*inputs).permute(0, 3, 1, 2)
            errors = PIXEL_WEIGHT * (picture - target).square().mean((1, 2, 3))
            if measures and step >= PIXELS_ALONE * steps:
                errors = errors + measures[step % len(measures)].distortion(*shifted(target, picture))
        # The full picture's own error falls with the quality, so the same gap matters more.
        return (errors * 2 ** (batch.quality / 100)).mean()

    descend(light, loss_at, steps, LEARNING_RATE, "light synthesis")
