"""Decoded images as ordinary files, with no further loss."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...common.errors import ClipcodecError
from .exact import as_png_mode
from .reading import register_heic

# These have no lossless form in Pillow, so they get their best quality.
_LOSSY: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 100, "subsampling": "4:4:4"},
    "AVIF": {"quality": 100, "subsampling": "4:4:4"},
    "HEIF": {"quality": 100, "chroma": 444},
}
_LOSSLESS: dict[str, dict[str, Any]] = {
    # PNG's default effort takes longer than decoding does, for files a tenth smaller.
    "PNG": {"compress_level": 1},
    "WEBP": {"lossless": True, "exact": True},
    "TIFF": {"compression": "tiff_adobe_deflate"},
}


def usual_suffix(image: Image.Image) -> str:
    """Returns PNG's suffix, or TIFF's if PNG cannot hold the image's values."""
    return ".tif" if as_png_mode(image) is None else ".png"


def is_lossy(suffix: str) -> bool:
    """Tells whether a suffix names a format that changes pixels."""
    return _format(suffix) in _LOSSY


def image_file(image: Image.Image, target: Path, exact: bool = False) -> bytes:
    """Encodes `image` in the format that the target's suffix names.

    A format that would change the pixels is refused. A picture may go to a lossy one, unless it is `exact`.
    """
    name, file = _format(target.suffix), io.BytesIO()
    if name not in Image.SAVE:
        raise ClipcodecError(f"cannot write {target.suffix} images: try {usual_suffix(image)}")
    refusal = ClipcodecError(f"{target.suffix} cannot hold this image unchanged: try {usual_suffix(image)}")
    written = as_png_mode(image) if name == "PNG" else image
    if written is None or (exact and name in _LOSSY):
        raise refusal
    try:
        written.save(file, name, **(_LOSSY | _LOSSLESS).get(name, {}), **_orientation_of(image))
        if name != "PNG" and name not in _LOSSY and not _holds(Image.open(file), image):
            raise refusal
    except (OSError, ValueError) as error:
        raise refusal from error
    return file.getvalue()


def _orientation_of(image: Image.Image) -> dict[str, bytes]:
    """Only a drop-in file's image has EXIF, and Pillow does not pass it on by itself."""
    return {"exif": image.info["exif"]} if "exif" in image.info else {}


def _format(suffix: str) -> str:
    register_heic()
    return Image.registered_extensions().get(suffix.lower(), "")


def _holds(reread: Image.Image, image: Image.Image) -> bool:
    same_values = np.array_equal(np.asarray(reread), np.asarray(image), equal_nan=image.mode == "F")
    return same_values and reread.has_transparency_data == image.has_transparency_data
