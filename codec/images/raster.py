"""An image's decoded values, and the picture that a viewer makes of them."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from ...common.errors import ClipcodecError
from .colour import in_srgb

# Pillow's modes for one channel of more than 8 bits.
DEEP_MODES = ("I;16", "I;16L", "I;16B", "I;16N", "I", "F")
MOST_COLOURS_OF_DATA = 64
LEVELS_OF_TWELVE_BITS = 16  # once 16 bits are scaled to 8


class Raster(NamedTuple):
    """A loaded image in its own mode. Its `info` has at most `transparency` and `icc_profile`.

    `rounded` says that the source had several channels of more than 8 bits, of which Pillow keeps 8.
    `orientation` is the EXIF one that was applied, and `original` the size before any shrinking.
    """

    image: Image.Image
    rounded: bool = False
    orientation: int = 1
    original: tuple[int, int] | None = None

    @property
    def is_data(self) -> bool:
        """Whether it is no picture but a class map, a drawing or a measurement, whose values matter."""
        return self.image.mode in DEEP_MODES or self.image.getcolors(MOST_COLOURS_OF_DATA) is not None

    def picture(self, keep_alpha: bool = False) -> Image.Image:
        """Returns what a viewer shows: 8-bit sRGB with no metadata, on white unless `keep_alpha`."""
        if self.image.mode == "RGB" and not self.image.info and not self.rounded:
            return self.image
        image, alpha = self.image, self.alpha()
        if image.mode in DEEP_MODES:
            image = _eight_bit(image)
        elif self.rounded:
            _check_levels(np.asarray(image)[..., :3], "its 16-bit colours")
        if profile := self.image.info.get("icc_profile"):
            image = in_srgb(image, profile)
        shown = image.convert("RGBA").convert("RGB") if image.has_transparency_data else image.convert("RGB")
        shown.info = {}
        if alpha and keep_alpha:
            # What no viewer shows is not passed on.
            shown.paste("white", mask=alpha.point(lambda level: 255 if level == 0 else 0))
            shown.putalpha(alpha)
        elif alpha:
            shown.paste("white", mask=alpha.point(lambda level: 255 - level))
        return shown

    def alpha(self) -> Image.Image | None:
        """Returns the opacity at 8 bits, or None if all is opaque."""
        image = self.image
        if not image.has_transparency_data:
            return None
        if image.mode in DEEP_MODES:
            alpha = Image.fromarray(np.asarray(image) != image.info["transparency"]).convert("L")
        else:
            alpha = image.convert("RGBA").getchannel("A")
        return None if alpha.getextrema()[0] == 255 else alpha


def shrunk_size(size: tuple[int, int], short_side: int | None) -> tuple[int, int]:
    """Returns the size of the same shape whose shorter side is at most `short_side`."""
    if not short_side or min(size) <= short_side:
        return size
    return round(size[0] * short_side / min(size)), round(size[1] * short_side / min(size))


def shrunk(image: Image.Image, short_side: int | None) -> Image.Image:
    """Returns the picture at `shrunk_size`."""
    size = shrunk_size(image.size, short_side)
    return image if size == image.size else image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def from_sixteen_bits(values: np.ndarray) -> np.ndarray:
    """Scales values from 0-65,535 to 0-255."""
    return (values / 257).round().astype(np.uint8)


def _eight_bit(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    low, high = values.min(), values.max()
    if image.mode == "F" or low < 0 or high > 65535:
        raise ClipcodecError("floating-point, signed and 32-bit values are no picture: scale them to 8 bits")
    levels = from_sixteen_bits(values)
    if low < high:
        _check_levels(levels, f"its values, from {low} to {high},")
    return Image.fromarray(levels)


def _check_levels(levels: np.ndarray, what: str) -> None:
    """Cameras store 12 bits in 16, and sensors use a narrow range. Neither says so in the file."""
    if levels.max() - levels.min() <= LEVELS_OF_TWELVE_BITS:
        raise ClipcodecError(
            f"{what} fill so little of 16 bits that the picture would be black or flat: scale them first"
        )
