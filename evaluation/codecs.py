"""The image codecs that a sweep compares: ours, and Pillow's."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import PIL
from PIL import Image, features

from ..codec import Codec
from ..metric.precision import Precision
from .results import UNCOMPRESSED


class ImageCodec(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        """Changes whenever the bytes might."""
        ...

    @property
    def qualities(self) -> Sequence[int]: ...

    def round_trip(self, image: Image.Image, quality: int) -> tuple[int, Image.Image]:
        """The bytes that count, and the picture decoded from the file."""
        ...


class Uncompressed:
    name, version, qualities = UNCOMPRESSED, "8-bit RGB", (100,)

    def round_trip(self, image: Image.Image, quality: int) -> tuple[int, Image.Image]:
        return 3 * image.width * image.height, image


class LearnedCodec:
    """Counts the whole file."""

    qualities = (0, 15, 30, 45, 60, 80, 100)

    def __init__(self, name: str, codec: Codec) -> None:
        self.name, self.codec = name, codec
        self.version = f"{codec.digest.hex()}, {codec.dtype}"

    def round_trip(self, image: Image.Image, quality: int) -> tuple[int, Image.Image]:
        data = self.codec.compress(image, quality)
        return len(data), self.codec.decompress(data)


@dataclass(frozen=True)
class PillowCodec:
    """Counts the payload alone: on small images, a container would decide the comparison."""

    name: str
    feature: str
    qualities: Sequence[int]
    options: dict[str, int]
    payload_bytes: Callable[[bytes], int]

    @property
    def version(self) -> str:
        return f"Pillow {PIL.__version__}, {self.name} {features.version(self.feature)}, {self.options}"

    def encode(self, image: Image.Image, quality: int) -> bytes:
        file = io.BytesIO()
        image.save(file, self.name, quality=quality, **self.options)
        return file.getvalue()

    def round_trip(self, image: Image.Image, quality: int) -> tuple[int, Image.Image]:
        data = self.encode(image, quality)
        return self.payload_bytes(data), Image.open(io.BytesIO(data)).convert("RGB")


def _avif_payload(data: bytes) -> int:
    """The contents of the `mdat` box."""
    start = 0
    while data[start + 4 : start + 8] != b"mdat":
        start += int.from_bytes(data[start : start + 4])
    return int.from_bytes(data[start : start + 4]) - 8


def _webp_payload(data: bytes) -> int:
    """The one VP8 chunk."""
    return int.from_bytes(data[16:20], "little")


def _jpeg_payload(data: bytes) -> int:
    """What lies between the scan's header and the end marker."""
    start, marker = 2, None
    while marker != 0xDA:
        marker = data[start + 1]
        start += 2 + int.from_bytes(data[start + 2 : start + 4])
    return len(data) - start - 2


PILLOW_CODECS = {
    "avif": PillowCodec("avif", "avif", (0, 10, 20, 30, 40, 50, 60, 70), {"speed": 6}, _avif_payload),
    "webp": PillowCodec("webp", "webp", (0, 3, 10, 25, 50, 75), {"method": 4}, _webp_payload),
    "jpeg": PillowCodec("jpeg", "jpg", (3, 6, 10, 18, 35, 65), {"optimize": True}, _jpeg_payload),
}


def load_codec(name: str, device: str | None = None, precision: Precision = "auto") -> ImageCodec:
    if name.lower() in PILLOW_CODECS:
        return PILLOW_CODECS[name.lower()]
    path = Path(name)
    # Every training run exports a `model.safetensors`, so its folder tells them apart.
    label = path.resolve().parent.name if path.stem == "model" else path.stem
    return LearnedCodec(label, Codec.load(name, device, precision))
