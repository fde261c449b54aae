"""Any still image as the 8-bit sRGB picture that a viewer shows."""

import io
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from ..checkpoints.errors import ClipcodecError
from .bitstream.container import check_size

# JPEG XL is listed so that a folder's photos in it are reported, not passed over.
_FORMATS = "avif bmp gif heic heif jfif jp2 jpe jpeg jpg jxl mpo pgm png ppm tif tiff webp"
IMAGE_SUFFIXES = frozenset(f".{name}" for name in _FORMATS.split())
_register_heic = cache(register_heif_opener)


def read_image(file: Path | BinaryIO, upright: bool = True, keep_alpha: bool = False) -> Image.Image:
    _register_heic()
    try:
        with Image.open(file) as image:
            return as_shown(image, upright, keep_alpha)
    except UnidentifiedImageError:
        raise ClipcodecError("not an image in a format that Pillow reads") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise ClipcodecError(f"cannot read the image: {error}") from error


def as_shown(image: Image.Image, upright: bool = True, keep_alpha: bool = False) -> Image.Image:
    """Upright RGB with no metadata, on white. With `keep_alpha`, a transparent image is RGBA instead."""
    check_size(*image.size)
    # A phone's JPEG may embed a second view; the first is the photo.
    if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
        raise ClipcodecError("animations and multi-page images are not supported")
    key_scale = _key_scale(image)
    if upright and image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    profile, alpha = image.info.get("icc_profile"), _alpha(image, key_scale)
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if profile:
        image = _in_srgb(image, profile)
    shown = image.convert("RGBA").convert("RGB") if image.has_transparency_data else image.convert("RGB")
    shown.info = {}
    if alpha:
        # Either way, what no viewer shows is not passed on.
        shown.paste(
            "white", mask=alpha.point(lambda level: 255 * (level == 0) if keep_alpha else 255 - level)
        )
        if keep_alpha:
            shown.putalpha(alpha)
    return shown


def _key_scale(image: Image.Image) -> int:
    """Pillow scales a PNG's 2-bit and 4-bit greys to 8 bits, but not the one that is transparent."""
    tiles = getattr(image, "tile", None)
    return {"L;2": 85, "L;4": 17}.get(tiles[0].args, 1) if tiles and image.format == "PNG" else 1


def _alpha(image: Image.Image, key_scale: int) -> Image.Image | None:
    if not image.has_transparency_data:
        return None
    if image.mode in ("L", "I;16"):
        alpha = Image.fromarray(np.asarray(image) != key_scale * image.info["transparency"]).convert("L")
    else:
        alpha = image.convert("RGBA").getchannel("A")
    return None if alpha.getextrema()[0] == 255 else alpha


def _eight_bit(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0 or values.max() > 65535:
        raise ClipcodecError("floating-point, signed and 32-bit images are not supported")
    return Image.fromarray(from_sixteen_bits(values))


def from_sixteen_bits(values: np.ndarray) -> np.ndarray:
    return (values / 257).round().astype(np.uint8)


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


def image_file(image: Image.Image, target: Path) -> bytes:
    """The bytes of `image` in the format that the target's suffix names."""
    format_name = Image.registered_extensions().get(target.suffix.lower())
    if format_name not in Image.SAVE:
        raise ClipcodecError(f"cannot write {target.suffix} images: try .png")
    file = io.BytesIO()
    if image.mode == "RGBA" and format_name not in ("PNG", "TIFF", "WEBP", "AVIF"):
        raise ClipcodecError(f"{target.suffix} would lose the transparency: try .png")
    # PNG's default effort takes longer than decoding does, for files a tenth smaller.
    image.save(file, format_name, compress_level=1)
    return file.getvalue()
