"""The two ways in which an image's bytes are converted, each for several images at once."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from ...checkpoints import DEFAULT_MODEL, EARLIER_DEFAULT, shipped_name
from ...common.processes import usable_threads
from ..api import Codec
from ..bitstream.container import SUFFIX, is_clc_data, unpack
from ..encoder.settings import Settings
from ..images.exact import PNG_MODES, exact_image, stays_exact
from ..images.reading import read_raster
from ..images.writing import image_file, usual_suffix
from .photos import why_not_a_photo

# The ledgers in users' folders hash these, and name the later settings only where they are set.
ALWAYS_NAMED = ("quality", "bpp", "max_bytes")
SLOW_AT_ONCE = 4


class Opened(NamedTuple):
    """An input that is ready to convert. `exact` says that no value will change.

    If it is to be copied as it is, `copied` says why.
    """

    content: Any
    pixels: int = 0
    exact: bool = False
    copied: str = ""


class Conversion:
    """Turns the bytes of input images into those of output images.

    One that `keeps_names` is for a drop-in tree or a shard, where whatever it does not convert is copied.
    """

    settings: str
    """Names all that an output depends on, beside its input."""
    earlier_settings: str | None = None
    """What the same command meant to an earlier version. Its outputs are kept, unless that is forced."""
    only_if_smaller = False
    """Whether an input is copied if it would not get smaller, or cannot be converted."""
    may_give_up = False
    """Whether `gave_up` can ever be true."""
    codec: Codec
    runs_on_torch: bool

    def keeping_names(self) -> "Conversion":
        """Returns the same conversion, as it is for the members of a shard."""
        raise NotImplementedError

    def suffix(self, source: bytes) -> str | None:
        """Returns the suffix that this input's output needs, if the usual one will not do."""
        return None

    def open(self, source: bytes, name: str) -> Opened:
        """Reads and checks one input. `name` is its output's."""
        raise NotImplementedError

    def gave_up(self, opened: Opened, output: bytes) -> bool:
        """Tells whether an output is exact because no quality keeps its answer."""
        return False

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]:
        """Converts several inputs, together where that is quicker, and yields each one's bytes."""
        raise NotImplementedError


class Compression(Conversion):
    """Converts image files to `.clc` files."""

    def __init__(self, codec: Codec, chosen: Settings, keeps_names: bool = False) -> None:
        codec.check_settings(chosen)
        self.codec, self._chosen, self.only_if_smaller = codec, chosen, keeps_names
        self.runs_on_torch = codec.runs_on_torch or bool(chosen.effort or chosen.keep)
        self.may_give_up = bool(chosen.keep)
        usual, is_default = Settings()._asdict(), shipped_name(codec.identity) == DEFAULT_MODEL
        named = {key: x for key, x in chosen._asdict().items() if key in ALWAYS_NAMED or x is not usual[key]}
        self.settings = f"{codec.encoding} {named}"
        self.earlier_settings = f"{EARLIER_DEFAULT} {named}" if is_default else None
        self._is_usual = is_default and chosen._replace(drop_in=False) == Settings()

    def keeping_names(self) -> "Compression":
        # Labels lie beside the photos, so these keep their size and frame, unless shrinking is what is asked.
        drop_in = self._chosen.drop_in or not (self._chosen.short_side or self._chosen.exact)
        return Compression(self.codec, self._chosen._replace(drop_in=drop_in), keeps_names=True)

    def open(self, source: bytes, name: str) -> Opened:
        if is_clc_data(source) and self._is_usual:
            unpack(source)
            return Opened(source, copied="compressed already")
        # The answer to keep is the one on the whole original.
        raster = read_raster(source, short_side=None if self._chosen.keep else self._chosen.short_side)
        if self.only_if_smaller and (reason := why_not_a_photo(raster, source, name)):
            return Opened(source, copied=reason)
        pixels = raster.image.width * raster.image.height
        return Opened(raster, pixels, stays_exact(raster, self._chosen.exact))

    def gave_up(self, opened: Opened, output: bytes) -> bool:
        return bool(self.may_give_up and not opened.exact and unpack(output).exact)

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]:
        rasters, settings = [opened.content for opened in inputs], self._chosen._asdict()
        # Slow work is handed on in small parts, so that little is lost if the job is cut short.
        if self._chosen.has_budget or self._chosen.effort:
            parts = (rasters[start : start + SLOW_AT_ONCE] for start in range(0, len(rasters), SLOW_AT_ONCE))
            return (file for part in parts for file in self.codec.compress_batch(part, **settings))
        return iter(self.codec.compress_batch(rasters, **settings))


class Decompression(Conversion):
    """Converts `.clc` files to image files."""

    def __init__(self, codec: Codec, for_people: bool, fast: bool, keeps_names: bool = False) -> None:
        self.codec, self._for_people, self._fast, self._keeps_names = codec, for_people, fast, keeps_names
        self.runs_on_torch = codec.runs_on_torch
        self.settings = f"for people: {for_people}, fast" if fast else f"for people: {for_people}"

    def keeping_names(self) -> "Decompression":
        return Decompression(self.codec, self._for_people, self._fast, keeps_names=True)

    def suffix(self, source: bytes) -> str | None:
        contents = unpack(source) if is_clc_data(source) else None
        if contents and contents.exact and contents.exact.mode not in PNG_MODES:
            return usual_suffix(exact_image(contents))
        return None

    def open(self, source: bytes, name: str) -> Opened:
        if self._keeps_names and not is_clc_data(source):
            return Opened(source, copied="not compressed")
        contents, target = unpack(source), Path(name)
        if target.suffix in ("", SUFFIX):
            target = Path(f"any{self.suffix(source) or '.png'}")
        return Opened((source, target), contents.size[0] * contents.size[1], contents.exact is not None)

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]:
        files, targets = zip(*(opened.content for opened in inputs), strict=True)
        images = self.codec.decompress_batch(files, self._for_people, fast=self._fast)
        with ThreadPoolExecutor(usable_threads()) as threads:
            return threads.map(image_file, images, targets, [opened.exact for opened in inputs])
