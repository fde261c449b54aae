"""Arrays and tensors as rasters, and decoded images as arrays."""

import sys
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from PIL import Image

from ...common.errors import ClipcodecError
from ...common.precision import WIDEST_REFERENCE
from .raster import Raster, from_sixteen_bits
from .reading import raster_of

if TYPE_CHECKING:
    from torch import Tensor
    from typing_extensions import TypeIs

AnyImage: TypeAlias = "Image.Image | np.ndarray | Tensor | Raster"
CHANNELS = (1, 3, 4)


def as_raster(image: AnyImage, exact: bool | None = None, short_side: int | None = None) -> Raster:
    """Turns any image that the API takes into a raster.

    An array is (height, width, channels), and a tensor (channels, height, width).

    Floats in [0, 1] become 8 bits, unless they are one channel of finer values and `exact` is not False.
    """
    if isinstance(image, Raster):
        return image
    if isinstance(image, Image.Image):
        return raster_of(image, short_side)
    values = _channels_last(image)
    is_one_channel = values.ndim == 2
    if is_one_channel and values.dtype.kind != "f":
        return raster_of(Image.fromarray(_whole_numbers(values)))
    eight_bit = _eight_bit(values)
    if is_one_channel and (
        eight_bit is None or (exact is not False and np.abs(values - eight_bit / 255).max() > 1e-6)
    ):
        return raster_of(Image.fromarray(values.astype(np.float32)))
    if eight_bit is None:
        raise ClipcodecError(f"expected uint8, uint16, or floats in [0, 1], not these {values.dtype} values")
    rounded = values.dtype == np.uint16 and bool((values % 257).any())
    return raster_of(Image.fromarray(eight_bit))._replace(rounded=rounded)


def is_one_image(images: object) -> bool:
    """Tells one image from several. An array's rows would each pass for a grey image."""
    if isinstance(images, np.ndarray) or _is_tensor(images):
        channel_axis = 0 if _is_tensor(images) else -1
        return images.ndim < 3 or (images.ndim == 3 and images.shape[channel_axis] in CHANNELS)
    return isinstance(images, Image.Image)


def values_of(image: Image.Image) -> np.ndarray:
    """Returns an image's values as (height, width, channels), in their own type, or its palette indices."""
    values = np.atleast_3d(np.asarray(image))
    return values.astype(values.dtype.newbyteorder("="))


def _is_tensor(image: object) -> "TypeIs[Tensor]":
    # Whoever has a tensor has imported torch.
    return (torch := sys.modules.get("torch")) is not None and isinstance(image, torch.Tensor)


def _channels_last(image: object) -> np.ndarray:
    """With no axis for the channels, if there is one."""
    if not (isinstance(image, np.ndarray) or _is_tensor(image)):
        raise ClipcodecError(f"expected a Pillow image, an array or a tensor, not {type(image).__name__}")
    given = tuple(image.shape)
    if _is_tensor(image):
        image = image.detach().movedim(0, -1) if image.ndim == 3 else image.detach()
        image = (image.float() if image.is_floating_point() else image).cpu().numpy()
    if not image.size or image.ndim not in (2, 3) or (image.ndim == 3 and image.shape[2] not in CHANNELS):
        raise ClipcodecError(
            "expected an array of (height, width, channels) or a tensor of (channels, height, width), "
            f"with 1, 3 or 4 channels, not {given}"
        )
    return image[..., 0] if image.shape[2:] == (1,) else image


def _eight_bit(values: np.ndarray) -> np.ndarray | None:
    low, high = WIDEST_REFERENCE
    if values.dtype.kind == "f" and low <= values.min() and values.max() <= high:
        return (255 * values.clip(0, 1)).round().astype(np.uint8)
    if values.dtype == np.uint16:
        return from_sixteen_bits(values)
    return values if values.dtype == np.uint8 else None


def _whole_numbers(values: np.ndarray) -> np.ndarray:
    """In a type that Pillow holds."""
    if values.dtype in (bool, np.uint8, np.uint16):
        return values
    if values.dtype.kind not in "iu" or (values.astype(np.int32) != values).any():
        raise ClipcodecError(f"expected numbers that fit in 32 bits, not these {values.dtype} values")
    return values.astype(np.int32)
