"""Whatever a caller holds an image in, as what is coded."""

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..checkpoints.errors import ClipcodecError
from ..metric.measure import WIDEST_REFERENCE
from .bitstream.alpha import write_alpha
from .images import as_shown, from_sixteen_bits

AnyImage = Image.Image | np.ndarray | Tensor


class Picture(NamedTuple):
    """uint8 RGB with channels last, and the coded transparency."""

    pixels: Tensor
    alpha: bytes


def as_picture(image: AnyImage) -> Picture:
    values = np.array(
        as_shown(image if isinstance(image, Image.Image) else _as_pillow(image), keep_alpha=True)
    )
    return Picture(
        torch.from_numpy(values[..., :3]), write_alpha(values[..., 3]) if values.shape[2] > 3 else b""
    )


def _as_pillow(image: object) -> Image.Image:
    if not isinstance(image, np.ndarray | Tensor):
        raise ClipcodecError(f"expected a Pillow image, an array or a tensor, not {type(image).__name__}")
    given = f"{image.dtype} {tuple(image.shape)}"
    if isinstance(image, Tensor):
        image = image.detach().movedim(0, -1) if image.ndim == 3 else image.detach()
        image = (image.float() if image.is_floating_point() else image).cpu().numpy()
    if not image.size or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ClipcodecError(
            "expected an array of (height, width, channels) or a tensor of (channels, height, width), "
            f"with 1, 3 or 4 channels, not {given}"
        )
    low, high = WIDEST_REFERENCE
    if image.dtype.kind == "f" and low <= image.min() and image.max() <= high:
        image = (255 * image.clip(0, 1)).round().astype(np.uint8)
    elif image.dtype == np.uint16:
        image = from_sixteen_bits(image)
    elif image.dtype != np.uint8:
        raise ClipcodecError(f"expected uint8, uint16, or floats in [0, 1], not these {given}")
    return Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
