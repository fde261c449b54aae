"""The `.clc` container. docs/reference/format.md specifies it. Reading one needs no torch."""

import io
import struct
import zlib
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from ...common.errors import ClipcodecError
from .layout import BAD_LAYOUT, QUARTER_TURNS, Layout, Size, read_layout, write_layout

SUFFIX = ".clc"
MAGIC = b"CLC"
IDENTITY_BYTES = 3
LONGEST_SIDE = 65535
MOST_PIXELS = 200_000_000
NO_QUALITY = 255  # from a model that has one rate
TILE_SIDE = 2048  # in pixels
LACKS_A_TILE = "the file is damaged: it lacks a tile"
TOO_FEW_BYTES = "the file is damaged: it claims more pixels than its bytes can hold"

_FIELDS = struct.Struct(f">{len(MAGIC)}sB{IDENTITY_BYTES}sHHB")
_LENGTH_BYTES = _CRC_BYTES = 4
# The first byte of a body of version 3 has its kind, a bit for a model without a parser, and the layout's.
_EXACT_BODY, _ONE_STREAM, _TILES_AND_ALPHA, _PAGE = 0, 1, 2, 3
_KIND, _NOT_PARSED = 0x07, 0x08
OVERHEAD = _FIELDS.size + 1 + _CRC_BYTES
PIXELS_A_BYTE = 8192  # at most, in a parsed picture, so that a few bytes cannot claim a huge one


class Exact(NamedTuple):
    """An image that is stored without loss: the name of its mode in Pillow, and a PNG file."""

    mode: str
    png: bytes


class Contents(NamedTuple):
    """What a file holds.

    A picture has a stream for each tile, or one for the whole image, and `alpha` unless it is opaque. It is
    `parsed` if a parser chose its tables. A file that is `exact` has none of these, and needs no model.
    Nor does a page, which is all patches and has no streams.
    """

    model: bytes
    width: int
    height: int
    quality: int
    streams: Sequence[bytes]
    alpha: bytes = b""
    parsed: bool = False
    exact: Exact | None = None
    layout: Layout = Layout()

    @classmethod
    def of_exact(cls, width: int, height: int, mode: str, png: bytes) -> "Contents":
        """Builds the contents of an exact file."""
        return cls(bytes(IDENTITY_BYTES), width, height, NO_QUALITY, [], exact=Exact(mode, png))

    @classmethod
    def of_page(cls, width: int, height: int, quality: int, alpha: bytes, layout: Layout) -> "Contents":
        """Builds the contents of a file whose patches cover it."""
        return cls(bytes(IDENTITY_BYTES), width, height, quality, [], alpha, parsed=True, layout=layout)

    @property
    def version(self) -> int:
        """The lowest format version that can hold it."""
        if self.exact or self.parsed or self.layout.flags:
            return 3
        return 1 if self.is_one_stream else 2

    @property
    def is_one_stream(self) -> bool:
        return len(self.streams) == 1 and not self.alpha

    @property
    def original_size(self) -> Size | None:
        """The size that a shrunk picture had, in the frame that it opens in."""
        return self.layout.original and self._as_stored(self.layout.original)

    @property
    def size(self) -> Size:
        """The width and height that it opens at."""
        canvas = self.layout.canvas or (self.width, self.height)
        return self._as_stored(self.layout.original or canvas) if self.layout.frame else canvas

    @property
    def mode(self) -> str:
        """The mode that it opens in."""
        if stated := self.exact or self.layout.frame:
            return stated.mode
        return "RGBA" if self.alpha else "RGB"

    @property
    def is_as_coded(self) -> bool:
        """Whether it opens as just what its streams decode to."""
        is_turned = self.layout.frame and self.layout.frame.orientation > 1
        is_alike = self.size == (self.width, self.height) and self.mode == "RGB"
        return is_alike and not (is_turned or self.layout.patches)

    def _as_stored(self, upright: Size) -> Size:
        is_sideways = self.layout.frame and self.layout.frame.orientation in QUARTER_TURNS
        return (upright[1], upright[0]) if is_sideways else upright


def is_clc_data(start: bytes) -> bool:
    """Tells a `.clc` file by its first four bytes. Text may have the letters, but not the version."""
    return start.startswith(MAGIC) and b"\0" < start[3:4] < b"\t"


def check_size(width: int, height: int) -> None:
    """Raises an error if the format cannot hold an image of this size."""
    if not (min(width, height) >= 1 and max(width, height) <= LONGEST_SIDE and width * height <= MOST_PIXELS):
        raise ClipcodecError(
            f"{width}x{height} is outside the limits: 1 to {LONGEST_SIDE} pixels a side, "
            f"{MOST_PIXELS // 10**6} megapixels in all"
        )


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CRC_BYTES, "little")


def pack(contents: Contents) -> bytes:
    """Returns a whole file's bytes."""
    if contents.exact:
        chunks = [bytes([_EXACT_BODY]), contents.exact.mode.encode("ascii"), b"\0", contents.exact.png]
    elif contents.is_one_stream:
        chunks = list(contents.streams)
    else:
        chunks = [
            *(len(stream).to_bytes(_LENGTH_BYTES) + stream for stream in contents.streams),
            contents.alpha,
        ]
    if contents.version == 3 and not contents.exact:
        kind = _ONE_STREAM if contents.is_one_stream else _TILES_AND_ALPHA
        if not contents.streams and contents.layout.patches:
            kind = _PAGE
        first = kind | (0 if contents.parsed else _NOT_PARSED) | contents.layout.flags
        chunks.insert(0, bytes([first]) + write_layout(contents.layout))
    fields = contents.version, contents.model, contents.width, contents.height, contents.quality
    body = _FIELDS.pack(MAGIC, *fields) + b"".join(chunks)
    return body + _crc(body)


def unpack(data: bytes) -> Contents:
    """Checks a file's bytes and takes them apart. It decodes no symbol."""
    if not data:
        raise ClipcodecError("the file is empty")
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise ClipcodecError("not a .clc file")
    if len(data) < OVERHEAD or data[-_CRC_BYTES:] != _crc(data[:-_CRC_BYTES]):
        raise ClipcodecError("the file is cut short or altered: its checksum does not match")
    _, version, model, width, height, quality = _FIELDS.unpack_from(data)
    if version not in (1, 2, 3):
        raise ClipcodecError(f"the file has format version {version}: it needs a newer clipcodec")
    check_size(width, height)
    if 100 < quality < NO_QUALITY:
        raise ClipcodecError(f"the file claims quality {quality}, and the highest is 100")
    rest = io.BytesIO(data[_FIELDS.size : -_CRC_BYTES])
    # The earlier versions are the kinds of their numbers.
    first = rest.read(1)[0] if version == 3 else version | _NOT_PARSED
    if first == _EXACT_BODY:
        mode, _, png = rest.read().partition(b"\0")
        return Contents.of_exact(width, height, mode.decode("ascii", "replace"), png)
    kind, layout = first & _KIND, read_layout(first, rest)
    _check_layout(layout, width, height, kind == _PAGE)
    if kind == _PAGE:
        return Contents.of_page(width, height, quality, rest.read(), layout)
    sides = [
        [min(TILE_SIDE, side - start) for start in range(0, side, TILE_SIDE)] for side in (height, width)
    ]
    areas = [down * across for down, across in product(*sides)]
    if kind == _ONE_STREAM:
        streams = [rest.read()]
    elif kind == _TILES_AND_ALPHA:
        streams = [_read_stream(rest) for _ in areas]
    else:
        raise ClipcodecError("the file has a newer kind of format version 3: it needs a newer clipcodec")
    if parsed := not first & _NOT_PARSED:
        _check_parsed(streams, areas, quality)
    return Contents(model, width, height, quality, streams, rest.read(), parsed, layout=layout)


def _check_layout(layout: Layout, width: int, height: int, is_page: bool) -> None:
    for size in filter(None, (layout.canvas, layout.original)):
        check_size(*size)
    across, down = layout.canvas or (width, height)
    covered = sum(patch.width * patch.height for patch in layout.patches)
    if across > 2 * width or down > 2 * height or covered > across * down:
        raise ClipcodecError(BAD_LAYOUT)
    if is_page and (layout.canvas or covered < across * down):
        raise ClipcodecError(BAD_LAYOUT)
    for patch in layout.patches:
        is_inside = patch.left + patch.width <= across and patch.top + patch.height <= down
        is_a_tile = 0 < patch.width <= TILE_SIDE and 0 < patch.height <= TILE_SIDE
        if not (is_inside and is_a_tile):
            raise ClipcodecError(BAD_LAYOUT)
        if len(patch.avif) < patch.width * patch.height // PIXELS_A_BYTE:
            raise ClipcodecError(TOO_FEW_BYTES)


def _read_stream(file: io.BytesIO) -> bytes:
    field = file.read(_LENGTH_BYTES)
    stream = file.read(length := int.from_bytes(field))
    if len(field) < _LENGTH_BYTES or len(stream) < length:
        raise ClipcodecError(LACKS_A_TILE)
    return stream


def _check_parsed(streams: Sequence[bytes], areas: Sequence[int], quality: int) -> None:
    if quality == NO_QUALITY:
        raise ClipcodecError("the file is damaged: it has no quality")
    if len(streams) < len(areas):
        raise ClipcodecError(LACKS_A_TILE)
    if any(len(stream) < area // PIXELS_A_BYTE for stream, area in zip(streams, areas, strict=True)):
        raise ClipcodecError(TOO_FEW_BYTES)
