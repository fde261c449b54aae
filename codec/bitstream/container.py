"""The `.clc` container. docs/format.md specifies it. Reading one needs no torch."""

import struct
import zlib
from typing import NamedTuple

from ...checkpoints.errors import ClipcodecError

SUFFIX = ".clc"
MAGIC = b"CLC"
VERSION = 1
IDENTITY_BYTES = 3
LONGEST_SIDE = 65535
MOST_PIXELS = 200_000_000
NO_QUALITY = 255  # from a model that has one rate

_FIELDS = struct.Struct(f">{IDENTITY_BYTES}sHHBBH")
_PREFIX = MAGIC + bytes([VERSION])
_CRC_BYTES = 4
OVERHEAD = len(_PREFIX) + _FIELDS.size + _CRC_BYTES


class Header(NamedTuple):
    model: bytes
    width: int
    height: int
    quality: int
    table_shift: int
    symbol_checksum: int


def check_size(width: int, height: int) -> None:
    if not (min(width, height) >= 1 and max(width, height) <= LONGEST_SIDE and width * height <= MOST_PIXELS):
        raise ClipcodecError(
            f"{width}x{height} is outside the limits: 1 to {LONGEST_SIDE} pixels a side, "
            f"{MOST_PIXELS // 10**6} megapixels in all"
        )


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CRC_BYTES, "little")


def pack(header: Header, payload: bytes) -> bytes:
    body = _PREFIX + _FIELDS.pack(*header) + payload
    return body + _crc(body)


def unpack(data: bytes) -> tuple[Header, bytes]:
    if not data:
        raise ClipcodecError("the file is empty")
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise ClipcodecError("not a .clc file")
    if len(data) < OVERHEAD or data[-_CRC_BYTES:] != _crc(data[:-_CRC_BYTES]):
        raise ClipcodecError("the file is cut short or altered: its checksum does not match")
    if not data.startswith(_PREFIX):
        raise ClipcodecError(f"the file has format version {data[len(MAGIC)]}: it needs a newer clipcodec")
    header = Header(*_FIELDS.unpack_from(data, len(_PREFIX)))
    check_size(header.width, header.height)
    if 100 < header.quality < NO_QUALITY:
        raise ClipcodecError(f"the file claims quality {header.quality}, and the highest is 100")
    return header, data[len(_PREFIX) + _FIELDS.size : -_CRC_BYTES]
