"""The two ways in which a file is converted, each for several files at once."""

import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .bitstream.container import unpack
from .codec import Codec
from .images import image_file, read_image


class Opened(NamedTuple):
    content: Any
    pixels: int
    target: Path


class Conversion(Protocol):
    settings: str
    """Names all that an output depends on, beside its input."""

    def open(self, source: bytes, target: Path) -> Opened: ...

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]: ...


class Compression:
    def __init__(
        self, codec: Codec, quality: int | None, bpp: float | None, max_bytes: int | None, effort: int
    ) -> None:
        options: dict[str, Any] = {"quality": quality, "bpp": bpp, "max_bytes": max_bytes}
        # The ledgers in users' folders hash these, and name no effort.
        if effort:
            options["effort"] = effort
        codec.check_settings(**options)
        self._codec, self._options, self.settings = codec, options, f"{codec.digest.hex()} {options}"

    def open(self, source: bytes, target: Path) -> Opened:
        image = read_image(io.BytesIO(source), keep_alpha=True)
        return Opened(image, image.width * image.height, target)

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]:
        images = [opened.content for opened in inputs]
        if self._options["bpp"] or self._options["max_bytes"] or "effort" in self._options:
            return (self._codec.compress(image, **self._options) for image in images)
        return iter(self._codec.compress_batch(images, self._options["quality"]))


class Decompression:
    def __init__(self, codec: Codec, for_people: bool) -> None:
        self._codec, self._for_people, self.settings = codec, for_people, f"for people: {for_people}"

    def open(self, source: bytes, target: Path) -> Opened:
        contents = unpack(source)
        named = target if target.suffix else target.with_suffix(".png")
        return Opened(source, contents.width * contents.height, named)

    def outputs(self, inputs: Sequence[Opened]) -> Iterator[bytes]:
        images = self._codec.decompress_batch([opened.content for opened in inputs], self._for_people)
        with ThreadPoolExecutor() as threads:
            return threads.map(image_file, images, [opened.target for opened in inputs])
