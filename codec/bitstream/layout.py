"""How a file's coded picture becomes the image that it opens as. docs/reference/format.md specifies it."""

import io
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ...common.errors import ClipcodecError

Size = tuple[int, int]
# The bits of a body's first byte that say which parts follow it, in this order.
CANVAS, PATCHES, ORIGINAL, FRAME = 0x10, 0x20, 0x40, 0x80
FRAME_MODES = ("RGB", "L", "RGBA")
QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height
BAD_LAYOUT = "the file is damaged: its layout is impossible"

_SIZE, _COUNT, _PATCH = struct.Struct(">HH"), struct.Struct(">I"), struct.Struct(">HHHHI")
_FRAME = struct.Struct("B")


class Patch(NamedTuple):
    """A rectangle of the canvas that is coded apart, as an AVIF file."""

    left: int
    top: int
    width: int
    height: int
    avif: bytes


class Frame(NamedTuple):
    """The EXIF orientation and the mode of the image that a drop-in file stands for."""

    orientation: int
    mode: str


class Layout(NamedTuple):
    """The steps after decoding. All sizes are upright.

    The picture is enlarged to the `canvas`, and the `patches` are pasted over it. `original` is the size from
    which it was shrunk. With a `frame`, it goes back to that size, and to the way that it was stored.
    """

    canvas: Size | None = None
    patches: Sequence[Patch] = ()
    original: Size | None = None
    frame: Frame | None = None

    @property
    def flags(self) -> int:
        parts = {CANVAS: self.canvas, PATCHES: self.patches, ORIGINAL: self.original, FRAME: self.frame}
        return sum(flag for flag, part in parts.items() if part)


def write_layout(layout: Layout) -> bytes:
    """Returns the parts that the layout's flags announce."""
    chunks = [_SIZE.pack(*layout.canvas)] if layout.canvas else []
    if layout.patches:
        chunks.append(_COUNT.pack(len(layout.patches)))
        for *fields, avif in layout.patches:
            chunks += [_PATCH.pack(*fields, len(avif)), avif]
    if layout.original:
        chunks.append(_SIZE.pack(*layout.original))
    if layout.frame:
        chunks.append(_FRAME.pack(8 * FRAME_MODES.index(layout.frame.mode) + layout.frame.orientation - 1))
    return b"".join(chunks)


def read_layout(flags: int, file: io.BytesIO) -> Layout:
    """Reads the parts that `flags` announce."""

    def take(count: int) -> bytes:
        if len(data := file.read(count)) < count:
            raise ClipcodecError(BAD_LAYOUT)
        return data

    def fields(form: struct.Struct) -> tuple:
        return form.unpack(take(form.size))

    def patch() -> Patch:
        left, top, width, height, length = fields(_PATCH)
        return Patch(left, top, width, height, take(length))

    def frame() -> Frame:
        mode, turn = divmod(fields(_FRAME)[0], 8)
        if mode >= len(FRAME_MODES):
            raise ClipcodecError(BAD_LAYOUT)
        return Frame(turn + 1, FRAME_MODES[mode])

    canvas = fields(_SIZE) if flags & CANVAS else None
    count = fields(_COUNT)[0] if flags & PATCHES else 0
    patches = tuple(patch() for _ in range(count))
    original = fields(_SIZE) if flags & ORIGINAL else None
    return Layout(canvas, patches, original, frame() if flags & FRAME else None)
