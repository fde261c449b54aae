"""What a sweep asks of an image codec."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from PIL import Image

from ...common.errors import ClipcodecError
from ..results.curves import UNCOMPRESSED

Quality = int | float


class CodecError(ClipcodecError):
    """One codec cannot go on. The others of a sweep can."""


class Coded(NamedTuple):
    """The bytes that count towards the rate, those of the whole file, and the picture decoded from it."""

    counted: int
    stored: int
    image: Image.Image


class ImageCodec(Protocol):
    """Turns an image into bytes and back, at each of its `qualities`."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        """Changes whenever the bytes might."""
        ...

    @property
    def qualities(self) -> Sequence[Quality]: ...

    @property
    def trained_through(self) -> Sequence[str]:
        """The networks that were in its objective, and so are not held out as judges."""
        ...

    @property
    def one_rate(self) -> bool:
        """Whether `qualities` only numbers its models."""
        ...

    def round_trip(self, image: Image.Image, quality: Any) -> Coded:
        """Encodes an RGB image, and decodes the bytes to an image of the same size."""
        ...


class Uncompressed:
    """The codec that changes nothing, which gives each task's score on the originals."""

    name, version, qualities, trained_through, one_rate = UNCOMPRESSED, "8-bit RGB", (100,), (), True

    def round_trip(self, image: Image.Image, quality: int) -> Coded:
        size = 3 * image.width * image.height
        return Coded(size, size, image)
