"""The parts of a PNG file that Pillow overlooks, or trips over."""

import io
import struct
import zlib
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from ...common.errors import ClipcodecError
from .colour import SRGB, ColourSpace, from_code_points, spans_a_gamut

SIGNATURE = b"\x89PNG\r\n\x1a\n"
BEST_DEFLATE_RATIO = 1032

_FOR_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT")
_FOR_LOOKS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"eXIf")
_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_TEXTS_WITH_ORIENTATION = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0")
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type


class _Chunk(NamedTuple):
    kind: bytes
    whole: bytes

    @property
    def body(self) -> bytes:
        return self.whole[8:-4]

    @property
    def is_intact(self) -> bool:
        return zlib.crc32(self.whole[4:-4]).to_bytes(4) == self.whole[-4:]


def _chunks(data: bytes) -> Iterator[_Chunk]:
    start = len(SIGNATURE)
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        yield _Chunk(data[start + 4 : start + 8], data[start:end])
        start = end


def without_bad_metadata(data: bytes) -> bytes:
    """Returns the file with only the sound chunks that we use. Pillow refuses a file for one bad chunk."""
    kept = [chunk.whole for chunk in _chunks(data) if chunk.kind in _FOR_PIXELS or _is_useful(chunk)]
    return b"".join([SIGNATURE, *kept])


def _is_useful(chunk: _Chunk) -> bool:
    may_orient = chunk.kind in _TEXTS and chunk.body.startswith(_TEXTS_WITH_ORIENTATION)
    if not (chunk.kind in _FOR_LOOKS or may_orient) or not chunk.is_intact:
        return False
    try:
        PngImagePlugin.PngStream(io.BytesIO(chunk.body)).call(chunk.kind, 0, len(chunk.body))
    except (ValueError, SyntaxError, IndexError):
        return False
    return True


def fewest_bytes(data: bytes) -> float:
    """Returns the least that the pixels in the header can take, however well they deflate."""
    width, height, depth, colour_type = struct.unpack_from(">IIBB", data, 16)
    return width * height * depth * _CHANNELS[colour_type] / 8 / BEST_DEFLATE_RATIO


def has_deep_colour(data: bytes) -> bool:
    """Tells whether the file has several channels of 16 bits."""
    depth, colour_type = data[24:26]
    return depth == 16 and _CHANNELS[colour_type] > 1


def keyed_alpha(image: Image.Image, data: bytes) -> Image.Image:
    """Returns the opacity of 16-bit RGB in which one colour is transparent. `image` has the high bytes."""
    swapped = PngImagePlugin.PngImageFile(io.BytesIO(without_bad_metadata(data)))
    # Read in the wrong byte order, the file gives its low bytes.
    (tile,) = swapped.tile
    swapped.tile = [tile._replace(args=("RGB;16L", swapped.info.get("interlace", 0)))]
    values = 256 * np.asarray(image, np.uint16) + np.asarray(swapped)
    return Image.fromarray((values != image.info["transparency"]).any(-1)).convert("L")


def declared_space(image: Image.Image, data: bytes) -> ColourSpace | None:
    """Returns the colour space that the file declares, or None if that is its profile or sRGB.

    The specification's order is `cICP`, a profile, `sRGB`, and last `gAMA` with `cHRM`.
    """
    for chunk in takewhile(lambda chunk: chunk.kind != b"IDAT", _chunks(data)):
        if chunk.kind == b"cICP" and len(chunk.body) == 4 and chunk.is_intact:
            primaries, transfer, _, full_range = chunk.body
            space = from_code_points(primaries, transfer)
            if not full_range:
                raise ClipcodecError("its cICP chunk declares video's narrow range: export it as sRGB")
            return space
    if image.info.get("icc_profile") or "srgb" in image.info:
        return None
    primaries, exponent = image.info.get("chromaticity"), image.info.get("gamma")
    # A text chunk of the same name declares nothing.
    if not isinstance(primaries, tuple) or not spans_a_gamut(primaries):
        primaries = SRGB
    # Most programs write 1 / 2.2 and mean sRGB.
    if not isinstance(exponent, float) or not exponent or abs(2.2 * exponent - 1) < 0.05:
        return ColourSpace(primaries)
    return ColourSpace(primaries, 1 / exponent)
