"""Whether labels were drawn on a photo as it is stored, or as its EXIF orientation turns it."""

from pathlib import Path
from typing import Literal

from ...common.errors import ClipcodecError
from ..bitstream.layout import QUARTER_TURNS
from .reading import read_frame

# "plain" is for a photo that is not turned, and "unknown" for one whose labels do not tell.
Frame = Literal["plain", "upright", "stored", "unknown"]


def labelled_frame(photo: Path, labelled_size: tuple[int, int] | None) -> Frame:
    """Tells the frame from the width and height that the labels state. Refuses a size that fits neither."""
    stored, orientation = read_frame(photo)
    upright = stored[::-1] if orientation in QUARTER_TURNS else stored
    if labelled_size and labelled_size not in (stored, upright):
        raise ClipcodecError(
            "{} is {}x{}, and its labels were made for {}x{}".format(photo, *upright, *labelled_size)
        )
    if orientation == 1:
        return "plain"
    if not labelled_size or stored == upright:
        return "unknown"
    return "upright" if labelled_size == upright else "stored"
