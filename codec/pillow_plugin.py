"""Importing this lets Pillow open and save `.clc` files, whatever they are called."""

import zlib
from functools import cache
from pathlib import Path
from typing import IO, Any

from PIL import ExifTags, Image, ImageFile

from ..checkpoints import DEFAULT_MODEL
from ..common.errors import ClipcodecError
from .api import Codec
from .bitstream.container import MAGIC, SUFFIX, unpack
from .encoder.settings import Settings
from .engine.models import register_model
from .images.composing import info_of
from .images.exact import exact_image

__all__ = ["decode_fast", "is_clc", "register_model"]
FORMAT = "CLC"

_fast = False


def decode_fast(fast: bool = True) -> None:
    """Makes `Image.open` take the light synthesis from now on, in this process and those that it forks."""
    global _fast
    _fast = fast


def is_clc(path: str) -> bool:
    """Tells a `.clc` file by its name, for `ImageFolder(is_valid_file=...)`, whose suffixes are fixed."""
    return path.lower().endswith(SUFFIX) and not Path(path).name.startswith(".")


@cache
def _codec(model: str | Path) -> Codec:
    # A data loader's workers are forked, and cannot use a GPU.
    return Codec.load(model, "cpu")


class _Unreadable(ClipcodecError, OSError):
    """Pillow's callers expect an OSError of a damaged file."""


class ClcImageFile(ImageFile.ImageFile):
    """What `Image.open` returns. A picture is decoded when its pixels are first wanted."""

    format, format_description = FORMAT, "clipcodec"
    # A copy that was pickled has neither.
    _data, _as_decoded = b"", None

    def _open(self) -> None:
        assert self.fp is not None
        self._data = self.fp.read()
        try:
            contents = unpack(self._data)
            exact = exact_image(contents) if contents.exact else None
        except ClipcodecError as error:
            raise _Unreadable(error) from error
        self._size, self._mode, self.info = contents.size, contents.mode, info_of(contents)
        if exact:
            self.im, self.palette, self.info = exact.im, exact.palette, exact.info
            self._as_decoded = self._fingerprint()
        else:
            self.tile = [ImageFile._Tile(FORMAT, (0, 0, *self.size), 0, (self._data,))]

    def load(self) -> Any:
        is_first = bool(self.tile)
        access = super().load()
        if is_first:
            self._as_decoded = self._fingerprint()
        return access

    def unchanged_file(self) -> bytes | None:
        """Returns the bytes that it was opened from, unless it has been changed in place since."""
        return self._data if self._fingerprint() == self._as_decoded else None

    def _fingerprint(self) -> tuple:
        shown = [self.info.get(key) for key in ("transparency", "icc_profile", "exif")]
        orientation = self.getexif().get(ExifTags.Base.Orientation)
        return self.mode, self.size, zlib.crc32(self.tobytes()), self.getpalette(None), orientation, shown


class _Decoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: object) -> tuple[int, int]:
        try:
            self.set_as_raw(_codec(DEFAULT_MODEL).decompress(self.args[0], fast=_fast).tobytes())
        except ClipcodecError as error:
            raise _Unreadable(error) from error
        return -1, 0


def _save(image: Image.Image, file: IO[bytes], _: str | bytes) -> None:
    options = {key: x for key, x in image.encoderinfo.items() if key in ("model", *Settings._fields)}
    # Libraries save images to pass them on, and coding again would lose more each time.
    unchanged = image.unchanged_file() if isinstance(image, ClcImageFile) and not options else None
    file.write(unchanged or _codec(options.pop("model", DEFAULT_MODEL)).compress(image, **options))


Image.register_open(FORMAT, ClcImageFile, lambda prefix: prefix.startswith(MAGIC))
Image.register_decoder(FORMAT, _Decoder)
Image.register_save(FORMAT, _save)
Image.register_extension(FORMAT, SUFFIX)
