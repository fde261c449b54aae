"""Importing this lets Pillow open and save `.clc` files."""

from functools import cache
from pathlib import Path
from typing import IO

from PIL import Image, ImageFile

from ..checkpoints import DEFAULT_MODEL
from ..common.errors import ClipcodecError
from .api import Codec
from .bitstream.container import MAGIC, SUFFIX, unpack
from .images.exact import exact_image

FORMAT = "CLC"
SETTINGS = ("quality", "bpp", "max_bytes", "effort", "exact")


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

    def _open(self) -> None:
        assert self.fp is not None
        data = self.fp.read()
        try:
            contents = unpack(data)
            exact = exact_image(contents) if contents.exact else None
        except ClipcodecError as error:
            raise _Unreadable(error) from error
        self._size, self._mode = (contents.width, contents.height), "RGBA" if contents.alpha else "RGB"
        if exact:
            self._mode, self.im, self.palette, self.info = exact.mode, exact.im, exact.palette, exact.info
        else:
            self.tile = [ImageFile._Tile(FORMAT, (0, 0, *self.size), 0, (data,))]


class _Decoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: object) -> tuple[int, int]:
        try:
            self.set_as_raw(_codec(DEFAULT_MODEL).decompress(self.args[0], fast=_fast).tobytes())
        except ClipcodecError as error:
            raise _Unreadable(error) from error
        return -1, 0


def _save(image: Image.Image, file: IO[bytes], _: str | bytes) -> None:
    options = image.encoderinfo
    settings = {key: options[key] for key in SETTINGS if key in options}
    file.write(_codec(options.get("model", DEFAULT_MODEL)).compress(image, **settings))


Image.register_open(FORMAT, ClcImageFile, lambda prefix: prefix.startswith(MAGIC))
Image.register_decoder(FORMAT, _Decoder)
Image.register_save(FORMAT, _save)
Image.register_extension(FORMAT, SUFFIX)
