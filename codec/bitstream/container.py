"""The `.clc` container. docs/reference/format.md specifies it. Reading one needs no torch."""

import io
import math
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from ...common.errors import ClipcodecError

SUFFIX = ".clc"
MAGIC = b"CLC"
IDENTITY_BYTES = 3
LONGEST_SIDE = 65535
MOST_PIXELS = 200_000_000
NO_QUALITY = 255  # from a model that has one rate
TILE_SIDE = 2048  # in pixels

_FIELDS = struct.Struct(f">{len(MAGIC)}sB{IDENTITY_BYTES}sHHB")
_STREAM = struct.Struct(">BH")
_LENGTH_BYTES = _CRC_BYTES = 4
_EXACT_BODY = b"\0"  # the first byte of a body of version 3 says what kind it is
OVERHEAD = _FIELDS.size + _STREAM.size + _CRC_BYTES


class Stream(NamedTuple):
    """The symbols of one tile."""

    table_shift: int
    symbol_checksum: int
    payload: bytes


class Exact(NamedTuple):
    """An image that is stored without loss: the name of its mode in Pillow, and a PNG file."""

    mode: str
    png: bytes


class Contents(NamedTuple):
    """What a file holds.

    A picture has a stream for each tile, or one for the whole image, and `alpha` unless it is opaque. A file
    that is `exact` has neither, and needs no model.
    """

    model: bytes
    width: int
    height: int
    quality: int
    streams: Sequence[Stream]
    alpha: bytes = b""
    exact: Exact | None = None

    @classmethod
    def of_exact(cls, width: int, height: int, mode: str, png: bytes) -> "Contents":
        """Builds the contents of an exact file."""
        return cls(bytes(IDENTITY_BYTES), width, height, NO_QUALITY, [], exact=Exact(mode, png))

    @property
    def version(self) -> int:
        """The lowest format version that can hold it."""
        if self.exact:
            return 3
        return 2 if self.alpha or len(self.streams) > 1 else 1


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
    chunks = [_STREAM.pack(one.table_shift, one.symbol_checksum) + one.payload for one in contents.streams]
    if contents.version == 2:
        chunks = [*(len(chunk).to_bytes(_LENGTH_BYTES) + chunk for chunk in chunks), contents.alpha]
    if contents.exact:
        chunks = [_EXACT_BODY, contents.exact.mode.encode("ascii"), b"\0", contents.exact.png]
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
    if version == 3:
        if rest.read(1) != _EXACT_BODY:
            raise ClipcodecError("the file has a newer kind of format version 3: it needs a newer clipcodec")
        mode, _, png = rest.read().partition(b"\0")
        return Contents.of_exact(width, height, mode.decode("ascii", "replace"), png)
    if version == 1:
        streams = [_read_stream(rest, len(data) - OVERHEAD + _STREAM.size)]
    else:
        tiles = math.ceil(width / TILE_SIDE) * math.ceil(height / TILE_SIDE)
        streams = [_read_stream(rest, int.from_bytes(rest.read(_LENGTH_BYTES))) for _ in range(tiles)]
    return Contents(model, width, height, quality, streams, rest.read())


def _read_stream(file: io.BytesIO, length: int) -> Stream:
    chunk = file.read(length)
    if length < _STREAM.size or len(chunk) < length:
        raise ClipcodecError("the file is damaged: it lacks a tile")
    shift, checksum = _STREAM.unpack_from(chunk)
    return Stream(shift, checksum, chunk[_STREAM.size :])
