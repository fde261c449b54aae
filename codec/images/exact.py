"""Images that are stored without loss, as their mode's name and a PNG file: see docs/reference/format.md."""

import io
import struct

import numpy as np
from PIL import Image, PngImagePlugin

from ...common.errors import ClipcodecError
from ..bitstream.container import Contents, pack
from . import png
from .raster import Raster

PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
# PNG lacks these modes, so their bytes travel as those of a mode that it has.
_CARRIERS = {"I": "RGBA", "F": "RGBA", "CMYK": "RGBA", "YCbCr": "RGB", "LAB": "RGB", "HSV": "RGB"}
# These travel by value as I;16. So does I, where its values fit.
_BYTE_ORDERS = {"I;16L": "<u2", "I;16B": ">u2", "I;16N": "=u2", "I": "=i4"}


def stays_exact(raster: Raster, exact: bool | None) -> bool:
    """Decides whether to store without loss.

    `exact` is the caller's choice, and None leaves it to the image.
    """
    chosen = raster.is_data if exact is None else exact
    if chosen and raster.rounded:
        raise ClipcodecError(
            "colour of more than 8 bits cannot be stored exactly: save it with 8 bits, or each channel as a "
            "file of its own, or allow loss with --no-exact (exact=False)"
        )
    return chosen


def exact_file(image: Image.Image) -> bytes:
    """Returns a whole `.clc` file that holds a raster's image without loss."""
    carrier = as_png_mode(image)
    if carrier is None:
        carrier = Image.frombytes(_CARRIERS[image.mode], image.size, image.tobytes())
    carrier.info = image.info
    file = io.BytesIO()
    carrier.save(file, "png")
    return pack(Contents.of_exact(*image.size, image.mode, file.getvalue()))


def as_png_mode(image: Image.Image) -> Image.Image | None:
    """Returns the same values in a mode that PNG has, if there is one."""
    if image.mode == "P" and len(image.getpalette() or ()) // 3 <= (highest := np.asarray(image).max()):
        # PNG would cut the indices to as many bits as the palette needs.
        image, palette = image.copy(), image.getpalette(None) or []
        mode = image.palette.mode if image.palette else "RGB"
        black = [0, 0, 0, 255][: len(mode)]
        image.putpalette(palette + black * (int(highest) + 1 - len(palette) // len(mode)), mode)
    if image.mode in PNG_MODES:
        return image
    if image.mode in _BYTE_ORDERS:
        values = np.asarray(image)
        if values.min() >= 0 and values.max() <= 65535:
            deep = Image.fromarray(values.astype(np.uint16))
            deep.info = image.info
            return deep
    return None


def exact_image(contents: Contents) -> Image.Image:
    """Returns the image that `exact_file` was given."""
    assert contents.exact is not None
    mode, data = contents.exact
    try:
        # Not through `Image.open`, whose limit on pixels is below ours.
        carrier = PngImagePlugin.PngImageFile(io.BytesIO(data))
        if carrier.size != (contents.width, contents.height) or len(data) < png.fewest_bytes(data):
            raise ValueError("it has another size than it claims")
        if carrier.mode == mode:
            image = carrier.copy()
        elif carrier.mode == _CARRIERS.get(mode):
            image = Image.frombytes(mode, carrier.size, carrier.tobytes())
        elif carrier.mode == "I;16" and mode in _BYTE_ORDERS:
            values = np.asarray(carrier).astype(_BYTE_ORDERS[mode])
            image = Image.frombytes(mode, carrier.size, values.tobytes())
        else:
            raise ValueError("its mode is unknown")
    except (OSError, SyntaxError, ValueError, LookupError, struct.error) as error:
        raise ClipcodecError(f"the file is damaged: {error}") from error
    image.info = {key: carrier.info[key] for key in ("transparency", "icc_profile") if key in carrier.info}
    return image
