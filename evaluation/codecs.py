"""The image codecs that a sweep compares."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image, features

from ..checkpoints import shipped_models
from ..checkpoints.errors import ClipcodecError
from ..codec import Codec
from ..codec.files import files_under
from ..codec.model_file import trained_through
from ..codec.training import refining
from ..metric.precision import Precision
from .results import UNCOMPRESSED


class Coded(NamedTuple):
    """The bytes that count towards the rate, those of the whole file, and the picture decoded from it."""

    counted: int
    stored: int
    image: Image.Image


class ImageCodec(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        """Changes whenever the bytes might."""
        ...

    @property
    def qualities(self) -> Sequence[int]: ...

    @property
    def trained_through(self) -> Sequence[str]: ...

    @property
    def one_rate(self) -> bool:
        """Whether `qualities` only numbers its models."""
        ...

    def round_trip(self, image: Image.Image, quality: int) -> Coded: ...


class Uncompressed:
    name, version, qualities, trained_through, one_rate = UNCOMPRESSED, "8-bit RGB", (100,), (), True

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        return Coded(size := 3 * image.width * image.height, size, image)


class LearnedCodec:
    """Counts the whole file.

    `MODEL:people` is the decoding for people, of a model that has two. `MODEL:effort=8` encodes with effort.
    """

    def __init__(self, name: str, device: str | None = None, precision: Precision = "auto") -> None:
        parts = re.fullmatch(r"(.*?)(:people)?(?::effort=([0-9]+))?", name, re.DOTALL)
        assert parts
        model, self._for_people, self._effort = parts[1], bool(parts[2]), int(parts[3] or 0)
        path = Path(model)
        # Every training run exports a `model.safetensors`, so its folder tells them apart.
        self.name = path.resolve().parent.name if path.stem == "model" else path.stem
        self.codec, self.trained_through = Codec.load(model, device, precision), trained_through(model)
        self.version = f"{self.codec.digest.hex()}, {self.codec.dtype}"
        self.one_rate = self.codec.config.one_rate
        self.qualities = (0,) if self.one_rate else (0, 15, 30, 45, 60, 80, 100)
        if self._for_people:
            self.name, self.version = f"{self.name} for people", f"{self.version}, for people"
        if self._effort:
            self.codec.check_settings(None, effort=self._effort)
            self.name = f"{self.name} at effort {self._effort}"
            self.version = f"{self.version}, effort {self._effort}, {refining.TERMS}"
            self.trained_through = sorted({*self.trained_through, *refining.BACKBONES})

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        data = self.codec.compress(image, None if self.one_rate else quality, effort=self._effort)
        return Coded(len(data), len(data), self.codec.decompress(data, for_people=self._for_people))


class ModelFolder:
    """Models of one rate each, as one curve. A quality is a model's place in the order of their names."""

    one_rate = True

    def __init__(self, folder: Path, device: str | None, precision: Precision) -> None:
        self._models = [
            LearnedCodec(str(path), device, precision) for path in files_under(folder, {".safetensors"})
        ]
        if not self._models or not all(model.one_rate for model in self._models):
            raise ClipcodecError(
                f"a folder is a curve only if it holds models of one rate each: {folder} does not"
            )
        self.name, self.qualities = folder.resolve().name, range(len(self._models))
        self.version = "; ".join(model.version for model in self._models)
        self.trained_through = sorted({name for model in self._models for name in model.trained_through})

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        return self._models[quality].round_trip(image, 0)


@dataclass(frozen=True)
class PillowCodec:
    """Counts the payload alone: on small images, a container would decide the comparison."""

    name: str
    feature: str
    qualities: Sequence[int]
    options: dict[str, int]
    payload_bytes: Callable[[bytes], int]
    trained_through, one_rate = (), False

    @property
    def version(self) -> str:
        return f"Pillow {version('pillow')}, {self.name} {features.version(self.feature)}, {self.options}"

    def encode(self, image: Image.Image, quality: int) -> bytes:
        file = io.BytesIO()
        image.save(file, self.name, quality=quality, **self.options)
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


PILLOW_CODECS = {
    "avif": PillowCodec("avif", "avif", (0, 10, 20, 30, 40, 50, 60, 70), {"speed": 6}, _avif_payload),
    "webp": PillowCodec("webp", "webp", (0, 3, 10, 25, 50, 75), {"method": 4}, _webp_payload),
    "jpeg": PillowCodec("jpeg", "jpg", (3, 6, 10, 18, 35, 65), {"optimize": True}, _jpeg_payload),
}


class JpegXl:
    """A bare codestream, with no container."""

    name, qualities, trained_through, one_rate = "jxl", (0, 5, 12, 25, 45, 70), (), False

    @property
    def version(self) -> str:
        return f"imagecodecs {version('imagecodecs')}, effort 7"

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        from imagecodecs import jpegxl_decode, jpegxl_encode

        data = jpegxl_encode(np.asarray(image), level=quality, lossless=False, effort=7, usecontainer=False)
        return Coded(len(data), len(data), Image.fromarray(jpegxl_decode(data)))


class Downscaled:
    """Shrinks with Lanczos before coding, and enlarges with bicubic after."""

    def __init__(self, codec: ImageCodec, scale: float) -> None:
        self._codec, self._scale = codec, scale
        self.name, self.version = f"{codec.name}@{scale:g}", f"{codec.version}, at {scale:g} of the size"
        self.qualities, self.trained_through, self.one_rate = (
            codec.qualities,
            codec.trained_through,
            codec.one_rate,
        )

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        small = max(1, round(image.width * self._scale)), max(1, round(image.height * self._scale))
        coded = self._codec.round_trip(image.resize(small, Image.Resampling.LANCZOS), quality)
        return coded._replace(image=coded.image.resize(image.size, Image.Resampling.BICUBIC))


def load_codec(name: str, device: str | None = None, precision: Precision = "auto") -> ImageCodec:
    """A format, a model, a folder of models, or `compressai:ARCHITECTURE`. `@0.5` halves the size first."""
    inner, at, scale = name.rpartition("@")
    if at and scale.replace(".", "", 1).isdecimal():
        if not 0 < float(scale) <= 1:
            raise ClipcodecError(f"{name}: a scale lies between 0 and 1")
        return Downscaled(load_codec(inner, device, precision), float(scale))
    if name.startswith("compressai:"):
        from .zoo import ZooCodec

        return ZooCodec(name.removeprefix("compressai:"))
    if standard := (PILLOW_CODECS | {"jxl": JpegXl()}).get(name.lower()):
        return standard
    if name not in shipped_models() and Path(name).is_dir():
        return ModelFolder(Path(name), device, precision)
    return LearnedCodec(name, device, precision)
