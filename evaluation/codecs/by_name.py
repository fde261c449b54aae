"""Any codec, by name."""

from pathlib import Path

from PIL import Image

from ...checkpoints import shipped_models
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from .conventional import PILLOW_CODECS, JpegXl
from .interface import Coded, ImageCodec
from .learned import LearnedCodec, ModelFolder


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
    """Loads a format, a model, a folder of models, or `compressai:ARCHITECTURE`.

    `@0.5` halves the size first.
    """
    inner, at, scale = name.rpartition("@")
    if at and scale.replace(".", "", 1).isdecimal():
        if not 0 < float(scale) <= 1:
            raise ClipcodecError(f"{name}: a scale lies between 0 and 1")
        return Downscaled(load_codec(inner, device, precision), float(scale))
    if name.startswith("compressai:"):
        from .compressai_zoo import ZooCodec

        return ZooCodec(name.removeprefix("compressai:"))
    if standard := (PILLOW_CODECS | {"jxl": JpegXl()}).get(name.lower()):
        return standard
    if name not in shipped_models() and Path(name).is_dir():
        return ModelFolder(Path(name), device, precision)
    return LearnedCodec(name, device, precision)
