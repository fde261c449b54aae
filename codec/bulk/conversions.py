"""The two ways in which a file is converted, each for several files at once."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ...checkpoints import DEFAULT_MODEL, EARLIER_DEFAULT, shipped_name
from ...common.processes import usable_threads
from ..api import Codec
from ..bitstream.container import unpack
from ..images.exact import PNG_MODES, exact_image, stays_exact
from ..images.reading import read_raster
from ..images.writing import image_file, usual_suffix
from .jobs import Job


class Opened(NamedTuple):
    """An input that is ready to convert. `exact` says that no value will change."""

    content: Any
    pixels: int
    target: Path
    exact: bool


class Conversion(Protocol):
    """Turns the bytes of input files into those of output files."""

    settings: str
    """Names all that an output depends on, beside its input."""
    earlier_settings: str | None
    """What the same command meant to an earlier version. Its outputs are kept, unless that is forced."""

    def target(self, source: bytes, job: Job) -> Path:
        """Returns where the output goes: to the job's target, unless the input needs another format."""
        ...

    def open(self, source: bytes, target: Path) -> Opened:
        """Reads and checks one input."""
        ...

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]:
        """Converts several inputs, together where that is quicker, and yields each one's bytes."""
        ...


class Compression:
    """Converts image files to `.clc` files."""

    def __init__(
        self,
        codec: Codec,
        quality: int | None,
        bpp: float | None,
        max_bytes: int | None,
        effort: int,
        exact: bool | None,
    ) -> None:
        codec.check_settings(quality, bpp, max_bytes, effort)
        self._codec, self._exact, self._one_by_one = codec, exact, bool(bpp or max_bytes or effort)
        self._options: dict[str, Any] = {"quality": quality, "bpp": bpp, "max_bytes": max_bytes}
        # The ledgers in users' folders hash these, and name the later options only where they are set.
        if effort:
            self._options["effort"] = effort
        if exact is not None:
            self._options["exact"] = exact
        self.settings = f"{codec.model.digest.hex()} {self._options}"
        is_default = shipped_name(codec.identity) == DEFAULT_MODEL
        self.earlier_settings = f"{EARLIER_DEFAULT} {self._options}" if is_default else None

    def target(self, source: bytes, job: Job) -> Path:
        return job.target

    def open(self, source: bytes, target: Path) -> Opened:
        raster = read_raster(source)
        pixels = raster.image.width * raster.image.height
        return Opened(raster, pixels, target, stays_exact(raster, self._exact))

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]:
        rasters = [opened.content for opened in inputs]
        if self._one_by_one:
            return (self._codec.compress(raster, **self._options) for raster in rasters)
        return iter(self._codec.compress_batch(rasters, self._options["quality"], exact=self._exact))


class Decompression:
    """Converts `.clc` files to image files."""

    earlier_settings: str | None = None

    def __init__(self, codec: Codec, for_people: bool, fast: bool) -> None:
        self._codec, self._for_people, self._fast = codec, for_people, fast
        self.settings = f"for people: {for_people}, fast" if fast else f"for people: {for_people}"

    def target(self, source: bytes, job: Job) -> Path:
        contents = unpack(source)
        if contents.exact and contents.exact.mode not in PNG_MODES and not job.is_named:
            return job.target.with_suffix(usual_suffix(exact_image(contents)))
        return job.target

    def open(self, source: bytes, target: Path) -> Opened:
        contents = unpack(source)
        named = target if target.suffix else target.with_suffix(".png")
        return Opened(source, contents.width * contents.height, named, contents.exact is not None)

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]:
        files = [opened.content for opened in inputs]
        images = self._codec.decompress_batch(files, self._for_people, fast=self._fast)
        targets, exact = [opened.target for opened in inputs], [opened.exact for opened in inputs]
        with ThreadPoolExecutor(usable_threads()) as threads:
            return threads.map(image_file, images, targets, exact)
