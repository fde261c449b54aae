"""How a network is shown the images that it compares."""

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

LARGEST_SHIFT = 8  # pixels: half the side of a patch


def shifted(
    reference: Tensor, distorted: Tensor, zoom: float = 1, random: Generator | None = None
) -> tuple[Tensor, Tensor]:
    """Returns one random part of both batches, enlarged by `zoom`, in their shape (images, 3, height, width).

    Even at a zoom of 1 it is shifted, so that nothing learns where a network's own patches fall.
    A zoom below 1 gives the whole of them, shrunk.
    """
    (height, width), device = reference.shape[2:], reference.device

    def span(side: int) -> Tensor:
        length = round(side / max(zoom, 1))
        start = torch.randint(
            -LARGEST_SHIFT, side - length + LARGEST_SHIFT, (1,), generator=random, device=device
        )
        return (start + torch.arange(length, device=device)) % side

    rows, columns = span(height), span(width)
    places = (rows[:, None] * width + columns).flatten()

    def view(images: Tensor) -> Tensor:
        pixels = images.permute(0, 2, 3, 1).flatten(1, 2).index_select(1, places)
        images = pixels.unflatten(1, (len(rows), len(columns))).permute(0, 3, 1, 2)
        if zoom < 1:
            return F.interpolate(images, scale_factor=zoom, mode="bilinear", antialias=True)
        return images if zoom == 1 else F.interpolate(images, (height, width), mode="bilinear")

    return view(reference), view(distorted)
