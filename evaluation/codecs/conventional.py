"""AVIF, WebP, JPEG and JPEG XL."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from PIL import Image, features

from .interface import Coded


@dataclass(frozen=True)
class PillowCodec:
    """A format that Pillow writes. Only its payload counts, or on small images the container would decide."""

    name: str
    format: str
    feature: str
    qualities: Sequence[int]
    options: dict[str, Any]
    payload_bytes: Callable[[bytes], int]
    highest: int = 100
    trained_through, one_rate = (), False

    @property
    def version(self) -> str:
        return f"Pillow {version('pillow')}, {self.name} {features.version(self.feature)}, {self.options}"

    def encode(self, image: Image.Image, quality: int) -> bytes:
        """Returns the whole file."""
        file = io.BytesIO()
        image.save(file, self.format, quality=min(quality, self.highest), **self.options)
        return file.getvalue()

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        data = self.encode(image, quality)
        return Coded(self.payload_bytes(data), len(data), Image.open(io.BytesIO(data)).convert("RGB"))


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


def _avif(name: str, tune: str, **more: str) -> PillowCodec:
    """Pillow's defaults vary with its version and the machine, so all that changes the bytes is pinned.

    Any number of threads above one gives the same bytes. Tiles would cost 1 to 2% more of them.
    """
    options = {"speed": 6, "max_threads": 2, "autotiling": False, "advanced": {"tune": tune}}
    # Quality 100 is a lossless mode, which refuses the `iq` tune.
    qualities, highest = (0, 10, 20, 30, 40, 50, 60, 70), 99 if tune == "iq" else 100
    return PillowCodec(name, "avif", "avif", qualities, options | more, _avif_payload, highest)


PILLOW_CODECS = {
    "avif": _avif("avif", "iq"),
    "avif-ssim": _avif("avif-ssim", "ssim"),
    # PSNR is taken over R, G and B, which favours colour at full resolution.
    "avif-psnr": _avif("avif-psnr", "psnr", subsampling="4:4:4"),
    "webp": PillowCodec("webp", "webp", "webp", (0, 3, 10, 25, 50, 75), {"method": 4}, _webp_payload),
    "jpeg": PillowCodec("jpeg", "jpeg", "jpg", (3, 6, 10, 18, 35, 65), {"optimize": True}, _jpeg_payload),
}


class JpegXl:
    """JPEG XL as a bare codestream, with no container."""

    name, qualities, trained_through, one_rate = "jxl", (0, 5, 12, 25, 45, 70), (), False

    @property
    def version(self) -> str:
        return f"imagecodecs {version('imagecodecs')}, effort 7"

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        from imagecodecs import jpegxl_decode, jpegxl_encode

        data = jpegxl_encode(np.asarray(image), level=quality, lossless=False, effort=7, usecontainer=False)
        return Coded(len(data), len(data), Image.fromarray(jpegxl_decode(data)))
