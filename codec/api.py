"""The codec that users call."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from PIL import Image

from ..checkpoints import DEFAULT_MODEL
from ..common.errors import ClipcodecError
from ..common.extras import require
from ..common.precision import Precision
from .decoder import decoded
from .encoder.encoder import Encoder
from .encoder.keeping import Decode, Keeper
from .encoder.kept_files import kept_files
from .encoder.pictures import picture_or_exact_file
from .encoder.settings import Settings
from .engine.model_file import ModelFile
from .engine.models import Models
from .engine.placement import Placement
from .engine.runtime import Decoding
from .images.arrays import AnyImage, is_one_image, values_of

if TYPE_CHECKING:
    import torch


class Codec:
    """Compresses images with one model, and decompresses them. Several threads may share one."""

    def __init__(self, model: ModelFile, placement: Placement) -> None:
        self.model, self._placement, self._models = model, placement, Models(model, placement)
        self.identity, self._encoder = self._models.identity, Encoder(self._models)
        self._runtime = self._models.network(self.identity).runtime
        self.runs_on_torch = placement.on_torch(model)

    @classmethod
    def load(
        cls,
        name_or_path: str | Path = DEFAULT_MODEL,
        device: "str | torch.device | None" = None,
        precision: Precision = "auto",
        *,
        threads: int | None = None,
    ) -> Self:
        """Loads a shipped model by name, a model file, or `hf:OWNER/REPOSITORY`.

        An exported model, such as the default, runs on ONNX Runtime, on so many `threads` of the CPU. Naming
        another `device` or a `precision` runs it on torch. A file written one way decodes in any other.
        """
        return cls(ModelFile(name_or_path), Placement(device, precision, threads))

    def __reduce__(self) -> tuple:
        # A worker that is not forked gets a copy, and ONNX Runtime's sessions cannot be copied.
        return type(self), (self.model, self._placement)

    @property
    def device(self) -> "torch.device":
        """Where `decompress_to_tensors` puts its tensors, and where torch does its share of the work."""
        require("torch", "a device")
        return self._placement.device

    @property
    def encoding(self) -> str:
        """Names all that its files depend on, beside the images and the settings."""
        return self._encoder.description

    @property
    def version(self) -> str:
        """Changes whenever its files or its pictures might."""
        return f"{self.encoding}, {self._runtime.description}"

    @cached_property
    def decodings(self) -> list[Decode]:
        """Its own decoding, and the most unlike one that a reader may have: in 8 bits, or in floats."""
        if not self.model.parser:
            return [self.decompress_batch]
        other = Placement("cpu", "auto" if self.runs_on_torch else "float32", self._placement.threads)
        return [self.decompress_batch, Codec(self.model, other).decompress_batch]

    def compress(
        self,
        image: AnyImage,
        quality: int | None = None,
        *,
        bpp: float | None = None,
        max_bytes: int | None = None,
        effort: int = 0,
        exact: bool | None = None,
        short_side: int | None = None,
        drop_in: bool = False,
        keep_print: bool = True,
        keep: Keeper | None = None,
        through: "str | torch.nn.Module | None" = None,
    ) -> bytes:
        """Returns a whole `.clc` file. Quality 0 gives about 0.025 bits a pixel on photos, and 100 about 2.

        The default depends on the size. In its place, `bpp` is a rate to come near, and `max_bytes` a size
        never to exceed. `effort` is a number of slow steps that fit the file to what models see,
        or to the one that it looks `through`.
        An image of at most 64 values, or of one channel deeper than 8 bits, is stored without loss.
        `exact` forces that for any image, or forbids it.
        `short_side` shrinks a larger picture first. A `drop_in` file opens at the size, in the frame and in
        the mode that the image has now. Without `keep_print`, small print is treated as any texture.
        With `keep`, the file is the smallest that is found to keep some judges' answers.
        """
        settings = Settings(
            quality, bpp, max_bytes, effort, exact, short_side, drop_in, keep_print, keep, through
        )
        return self.compress_batch([image], **settings._asdict())[0]

    def compress_batch(
        self, images: Iterable[AnyImage], quality: int | None = None, **settings: Any
    ) -> list[bytes]:
        """Returns a file for each image, with the settings of `compress`.

        Small images of one size are coded together, which is quicker.
        """
        self.check_settings(chosen := Settings(quality, **settings))
        if is_one_image(images):
            raise ClipcodecError("expected several images, not one: call compress, or put it in a list")
        if chosen.keep:
            return kept_files(self._encoder, self.decodings, images, chosen)
        return self._encoder.files((picture_or_exact_file(image, chosen) for image in images), chosen)

    def decompress(self, data: bytes, for_people: bool = False, *, fast: bool = False) -> Image.Image:
        """Returns the image in a file that this model, or any shipped one, wrote.

        A picture is RGB or RGBA, and an exact image has its own mode. `fast` takes the light synthesis, where
        the model has one. A model with two decodings gives the one for machines, unless `for_people`.
        """
        return self.decompress_batch([data], for_people, fast=fast)[0]

    def decompress_batch(
        self, files: Iterable[bytes], for_people: bool = False, *, fast: bool = False
    ) -> list[Image.Image]:
        """Returns the image in each file. Small images of one size are decoded together."""
        return decoded(self._models, files, _decoding(for_people, fast), for_tensors=False)

    def decompress_to_tensors(
        self, files: Iterable[bytes], for_people: bool = False, *, fast: bool = False
    ) -> "list[torch.Tensor]":
        """Returns each image as (channels, height, width), on the codec's device.

        A picture is uint8. An exact image has its own channels and type, and a palette image its indices.
        """
        require("torch", "decoding to tensors")
        import torch

        pictures = decoded(self._models, files, _decoding(for_people, fast), for_tensors=True)
        arrays = (values_of(one) if isinstance(one, Image.Image) else one for one in pictures)
        return [torch.as_tensor(values, device=self.device).movedim(-1, 0) for values in arrays]

    def check_settings(self, settings: Settings) -> None:
        """Raises the error that `compress` would, for these settings."""
        settings.check(self.model.config)
        if settings.effort:
            # A download that fails does so here, once, and not for every file.
            self._encoder.guide(settings.through)


def _decoding(for_people: bool, fast: bool) -> Decoding:
    if for_people and fast:
        raise ClipcodecError(
            "the fast decoding is for machines: ask for it or for the one for people, not both"
        )
    if for_people:
        return "people"
    return "light" if fast else "full"
