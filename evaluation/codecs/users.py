"""The user's own codec: a Python object, or a pair of command lines."""

import hashlib
import inspect
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np
from PIL import Image

from ...codec.images.reading import read_raster
from ...common.errors import ClipcodecError, first_line
from ...common.importing import import_named
from ..cache import content_key, file_digest
from .interface import CodecError, Coded, Quality

PROBE_SIDE = 256


class Compressor(Protocol):
    """What a user writes. It may have a `name` and a `version` too."""

    @property
    def qualities(self) -> Sequence[Quality]: ...

    def compress(self, image: Image.Image, quality: Any, /) -> bytes: ...

    def decompress(self, data: bytes, /) -> Image.Image | np.ndarray: ...


class UsersCodec:
    """A `Compressor`, whose every byte is counted and whose every picture is checked."""

    trained_through, one_rate = (), False

    def __init__(self, codec: Compressor, name: str, source: str) -> None:
        if lacking := [part for part in ("compress", "decompress", "qualities") if not hasattr(codec, part)]:
            raise ClipcodecError(f"{name} is no codec: it has no `{lacking[0]}`")
        self._codec, self.name = codec, str(getattr(codec, "name", name))
        self.qualities = [np.asarray(quality).item() for quality in codec.qualities]
        if not self.qualities or not all(isinstance(quality, Quality) for quality in self.qualities):
            raise ClipcodecError(f"{name}: its `qualities` must be a list of numbers")
        # Its weights could be anywhere, so what it makes of one picture tells whether it has changed.
        probes = [self._probe(quality) for quality in self.qualities]
        self.version = (
            f"source and outputs {content_key(source, str(getattr(codec, 'version', '')), probes)[:16]}"
        )

    def _probe(self, quality: Quality) -> str:
        coarse = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
        picture = Image.fromarray(coarse).resize((PROBE_SIDE, PROBE_SIDE), Image.Resampling.BICUBIC)
        size, _, decoded = self.round_trip(picture, quality)
        return f"{size} {hashlib.sha256(decoded.tobytes()).hexdigest()}"

    def round_trip(self, image: Image.Image, quality: Quality) -> Coded:
        with _as_its_failure():
            data = self._codec.compress(image.copy(), quality)
            if not isinstance(data, bytes | bytearray) or not data:
                raise CodecError(f"compress returned {data!r:.30}, and not a file's bytes")
            decoded = self._codec.decompress(bytes(data))
            if isinstance(decoded, np.ndarray) and decoded.dtype == np.uint8:
                decoded = Image.fromarray(decoded)
            if not isinstance(decoded, Image.Image):
                raise CodecError("decompress must return a Pillow image or a uint8 array")
            if decoded.size != image.size:
                raise CodecError(
                    "it decoded {}x{} pixels, and was given {}x{}".format(*decoded.size, *image.size)
                )
            return Coded(len(data), len(data), decoded.convert("RGB"))


@contextmanager
def _as_its_failure() -> Iterator[None]:
    try:
        yield
    except CodecError:
        raise
    except (Exception, SystemExit) as error:
        raise CodecError(f"{type(error).__name__}: {first_line(error)}") from error


def from_object(codec: Compressor) -> UsersCodec:
    """Wraps an object that the caller has built."""
    file = getattr(sys.modules.get(type(codec).__module__), "__file__", None)
    source = file_digest(Path(file)) if file and Path(file).is_file() else ""
    return UsersCodec(codec, type(codec).__name__, source)


def from_name(name: str) -> UsersCodec:
    """Builds the codec of the class or factory `module:name`."""
    module, factory = import_named(name)
    with _as_its_failure():
        codec: Any = factory() if inspect.isclass(factory) or not hasattr(factory, "compress") else factory
    return UsersCodec(codec, name.partition(":")[2], file_digest(Path(inspect.getfile(module))))


class Commands:
    """Two programs, run without a shell. `{input}`, `{output}` and `{quality}` are filled in.

    The suffixes are those of the coded file, and of the pictures that the programs read and write.
    """

    def __init__(
        self,
        encode: Sequence[str],
        decode: Sequence[str],
        qualities: Sequence[Quality],
        coded: str,
        picture: str,
    ) -> None:
        self._encode, self._decode, self._coded, self._picture = encode, decode, coded, picture
        self.qualities = qualities
        # A word that is too long to be a path makes `Path.is_file` raise.
        files = [Path(shutil.which(word) or word) for word in (*encode, *decode)]
        self.version = content_key(encode, decode, [file_digest(file) for file in files if isfile(file)])  # noqa: PTH113

    def compress(self, image: Image.Image, quality: Quality) -> bytes:
        with TemporaryDirectory() as folder:
            # A PNG at the usual level takes longer to write than most codecs take to code it.
            image.save(source := Path(folder, f"input{self._picture}"), compress_level=0)
            return _run(self._encode, source, Path(folder, f"output{self._coded}"), quality=quality)

    def decompress(self, data: bytes) -> Image.Image:
        # A folder of its own, so that the decoder has nothing but the bytes that were counted.
        with TemporaryDirectory() as folder:
            (source := Path(folder, f"input{self._coded}")).write_bytes(data)
            return read_raster(_run(self._decode, source, Path(folder, f"output{self._picture}"))).picture()


def _run(words: Sequence[str], source: Path, target: Path, **more: object) -> bytes:
    for key, value in {"input": source, "output": target, **more}.items():
        words = [word.replace(f"{{{key}}}", str(value)) for word in words]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode or not target.is_file():
        said = done.stderr.decode(errors="replace").strip().splitlines()
        problem = f"ended with status {done.returncode}" if done.returncode else "wrote no {output}"
        raise CodecError(": ".join([f"{words[0]} {problem}", *said[-1:]]))
    return target.read_bytes()
