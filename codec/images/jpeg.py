"""JPEG files that Pillow refuses although every pixel is there."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress

from PIL import Image, JpegImagePlugin

from ...common.errors import ClipcodecError

SIGNATURE = b"\xff\xd8\xff"

_END, _SCAN = b"\xff\xd9", 0xDA
_APPLICATION_SEGMENTS = range(0xE0, 0xF0)
_COEFFICIENTS = 64
# Any marker that has a length. Coded data holds none.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
# Unlike the zeros that a decoder makes up. With every restart marker, so that one which wants data gets it.
_FILLER = b"".join(bytes(range(254, 0, -3)) + bytes([0xFF, marker]) for marker in range(0xD0, 0xD8))


def _segments(data: bytes) -> Iterator[tuple[int, slice]]:
    """Each segment's marker, and where its contents are."""
    end = 2
    while found := _MARKER.search(data, end):
        end = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
        yield found[0][1], slice(found.end() + 2, end)


def fewest_bytes(image: Image.Image) -> float:
    """Returns the least that a JPEG of this size takes: a bit for each block of 8×8 pixels."""
    return image.width * image.height / _COEFFICIENTS / 8


def without_bad_metadata(data: bytes) -> bytes:
    """Returns the file with those metadata segments blanked that stop Pillow from opening it."""
    blanked, segments = bytearray(data), []
    for marker, contents in _segments(data):
        if marker == _SCAN:
            break
        if marker in _APPLICATION_SEGMENTS:
            segments.append(contents)
            blanked[contents] = bytes(len(data[contents]))
    # A profile comes in up to 255 segments. Far more is no ordinary file, and would take long.
    for contents in segments[:300]:
        trial = blanked[: contents.start] + data[contents] + blanked[contents.stop :]
        with suppress(SyntaxError, ValueError, OSError):
            JpegImagePlugin.JpegImageFile(io.BytesIO(trial))
            blanked = trial
    return bytes(blanked)


def load_unterminated(data: bytes) -> Image.Image:
    """Loads a file that has no end marker, if that is all that it lacks.

    Given a marker, the decoder makes up whatever is missing. So the pixels are all there only if every scan
    has begun, and if they stay the same whatever follows.
    """
    data = data.rstrip(b"\xff")  # half a marker
    if _has_every_scan(data):
        with suppress(OSError):
            image, padded = (Image.open(io.BytesIO(data + end)) for end in (_END, _FILLER + _END))
            if image.tobytes() == padded.tobytes():
                return image
    raise ClipcodecError("the file is truncated or damaged: some of its pixels are missing")


def _has_every_scan(data: bytes) -> bool:
    """Whether the scans bring the last bit of every coefficient of every channel."""
    finished = set()
    for marker, contents in _segments(data):
        if marker == _SCAN and contents.start < contents.stop < len(data):
            _, *channels, first, last, bits = data[contents]
            if bits % 16 == 0:
                finished |= {
                    (channel, index) for channel in channels[::2] for index in range(first, last + 1)
                }
    return len(finished) >= _COEFFICIENTS * len(Image.open(io.BytesIO(data)).getbands())
