"""Any still image as the 8-bit sRGB picture that a viewer shows."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from ..checkpoints.errors import ClipcodecError

# HEIC and JPEG XL are listed so that a folder's photos in them are reported, not passed over.
_FORMATS = "avif bmp gif heic heif jfif jp2 jpe jpeg jpg jxl mpo pgm png ppm tif tiff webp"
IMAGE_SUFFIXES = frozenset(f".{name}" for name in _FORMATS.split())


def read_image(path: Path, upright: bool = True) -> Image.Image:
    try:
        with Image.open(path) as image:
            return as_shown(image, upright)
    except UnidentifiedImageError:
        raise ClipcodecError("not an image in a format that Pillow reads") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ClipcodecError(f"cannot read the image: {error}") from error


def as_shown(image: Image.Image, upright: bool = True) -> Image.Image:
    """Upright RGB with no metadata. What RGB cannot hold is refused, not dropped."""
    # A phone's JPEG may embed a second view; the first is the photo.
    if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
        raise ClipcodecError("animations and multi-page images are not supported")
    if upright:
        image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema()[0] != 255:
        raise ClipcodecError("transparency is not supported: flatten the image onto a background first")
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if profile:
        image = _in_srgb(image, profile)
    shown = image.convert("RGB")
    shown.info = {}
    return shown


def _eight_bit(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0 or values.max() > 65535:
        raise ClipcodecError("floating-point, signed and 32-bit images are not supported")
    return Image.fromarray((values / 257).round().astype(np.uint8))


def _in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    device_mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    try:
        converted = ImageCms.profileToProfile(
            image.convert(device_mode), io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except ImageCms.PyCMSError:
        # Viewers ignore a profile that is damaged or is for another colour space.
        return image
    assert converted is not None
    return converted
