"""Any codec, by name."""

import re
from pathlib import Path

from PIL import Image

from ...checkpoints import shipped_models
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ..results.curves import BEST
from .conventional import PILLOW_CODECS, JpegXl
from .interface import Coded, ImageCodec
from .learned import LearnedCodec, ModelFolder
from .users import from_name
from .video import VIDEO_CODECS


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


def split_scale(name: str) -> tuple[str, float | None]:
    """Returns the codec and the scale in a name like `avif@0.5`."""
    inner, at, scale = name.rpartition("@")
    # After `through=`, a whole number is the side that its network sees.
    is_side = "through=" in inner and scale.isdecimal()
    return (
        (inner, float(scale))
        if at and scale.replace(".", "", 1).isdecimal() and not is_side
        else (name, None)
    )


def is_users(name: str) -> bool:
    """Tells `module:name` from our own names with a colon, and from paths."""
    found = re.fullmatch(r"([\w.]+):(\w+)", split_scale(name.removesuffix(BEST))[0])
    return bool(found and found[1] not in ("hf", "compressai") and found[2] not in ("fast", "people"))


def load_codec(
    name: str, device: str | None = None, precision: Precision = "auto", threads: int | None = None
) -> ImageCodec:
    """Loads a format, a model, a folder of models, `compressai:ARCHITECTURE` or `module:name`.

    `@0.5` halves the size first.
    """
    inner, scale = split_scale(name)
    if scale is not None:
        if not 0 < scale <= 1:
            raise ClipcodecError(f"{name}: a scale lies between 0 and 1")
        return Downscaled(load_codec(inner, device, precision, threads), scale)
    if is_users(name):
        return from_name(name)
    if name.startswith("compressai:"):
        from .compressai_zoo import ZooCodec

        return ZooCodec(name.removeprefix("compressai:"))
    if standard := (PILLOW_CODECS | VIDEO_CODECS | {"jxl": JpegXl()}).get(name.lower()):
        return standard
    if name not in shipped_models() and Path(name).is_dir():
        return ModelFolder(Path(name), device, precision)
    return LearnedCodec(name, device, precision, threads)
