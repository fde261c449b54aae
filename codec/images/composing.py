"""Carrying out a file's layout on its decoded pixels."""

from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image

from ..bitstream.alpha import read_alpha
from ..bitstream.container import Contents
from .reading import TURNS

# Every other turn undoes itself.
UNDOING = {6: 8, 8: 6}


def composed(file: Contents, pixels: np.ndarray, patches: Sequence[np.ndarray]) -> Image.Image:
    """Returns the image that a file opens as, given the uint8 RGB pixels of its picture and patches."""
    layout, image = file.layout, Image.fromarray(pixels)
    if layout.canvas:
        image = image.resize(layout.canvas, Image.Resampling.LANCZOS)
    for place, patch in zip(layout.patches, patches, strict=True):
        image.paste(Image.fromarray(patch), (place.left, place.top))
    if file.alpha:
        image.putalpha(Image.fromarray(read_alpha(file.alpha, *image.size)))
    if layout.frame:
        orientation = layout.frame.orientation
        if orientation in TURNS:
            image = image.transpose(TURNS[UNDOING.get(orientation, orientation)])
        image = image.convert(file.mode).resize(file.size, Image.Resampling.BICUBIC)
    image.info = info_of(file)
    return image


def info_of(file: Contents) -> dict:
    """Returns the `info` of a picture's image."""
    info = {}
    if file.original_size:
        info["original_size"] = file.original_size
    if file.layout.frame and file.layout.frame.orientation in TURNS:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = file.layout.frame.orientation
        info["exif"] = exif.tobytes()
    return info
