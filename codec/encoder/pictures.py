"""From any image to the pixels that are coded with loss, or else to its exact file."""

from typing import NamedTuple

import numpy as np

from ...common.errors import ClipcodecError
from ..bitstream.alpha import write_alpha
from ..bitstream.layout import FRAME_MODES, Frame, Layout
from ..images.arrays import AnyImage, as_raster
from ..images.exact import exact_file, stays_exact
from ..images.raster import Raster, shrunk
from .finding_print import Print
from .settings import Settings


class Picture(NamedTuple):
    """What is coded with loss: uint8 RGB with channels last, the coded transparency, and the layout.

    `found` is its print, once that has been looked for.
    """

    pixels: np.ndarray
    alpha: bytes
    layout: Layout
    found: Print | None = None


def can_stand_in(raster: Raster) -> bool:
    """Tells whether a drop-in file would open as this image does. No picture keeps a hidden colour."""
    return raster.image.mode in FRAME_MODES and not raster.is_data and raster.alpha() is None


def picture_or_exact_file(image: AnyImage, settings: Settings) -> Picture | bytes:
    """Returns the picture to code, or the whole file of an image that is stored without loss."""
    raster = as_raster(image, settings.exact, settings.short_side)
    if settings.drop_in and not can_stand_in(raster):
        raise ClipcodecError("only an opaque RGB or grey photo can be a drop-in file: keep this one as it is")
    if stays_exact(raster, settings.exact):
        return exact_file(raster.image)
    shown = shrunk(raster.picture(keep_alpha=True), settings.short_side)
    original = raster.original or raster.image.size
    values = np.asarray(shown)
    alpha = write_alpha(values[..., 3]) if values.shape[2] > 3 else b""
    frame = Frame(raster.orientation, raster.image.mode) if settings.drop_in else None
    return Picture(
        values[..., :3], alpha, Layout(original=original if original != shown.size else None, frame=frame)
    )
