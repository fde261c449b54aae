"""The codec that users call."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from PIL import Image

from ..checkpoints import DEFAULT_MODEL, shipped_name
from ..common.errors import ClipcodecError
from ..common.extras import require_torch
from ..common.precision import Precision
from .bitstream.alpha import read_alpha, write_alpha
from .bitstream.container import NO_QUALITY, Contents, pack, unpack
from .encoder.rate_control import AIM, file_within
from .engine.batching import in_batches
from .engine.model_file import ModelFile
from .engine.placement import Placement
from .engine.runtime import Decoding, Maps, as_array
from .engine.tiled_network import TiledNetwork
from .images.arrays import AnyImage, as_raster, is_one_image, values_of
from .images.exact import exact_file, exact_image, stays_exact

if TYPE_CHECKING:
    import torch

    from .encoder.effort import Refiner

DEFAULT_QUALITY, MOST_EFFORT = 50, 100
ONE_RATE = "this model has one rate, so it takes no quality or size: choose another model for another rate"
# Among batches of pictures, exact files are a kind that has no pixels to code.
EXACT = (0, 0)


class Picture(NamedTuple):
    """What is coded with loss: uint8 RGB with channels last, and the coded transparency."""

    pixels: np.ndarray
    alpha: bytes


class Decoded(NamedTuple):
    """A decoded picture: uint8 RGB with channels last, in its runtime's type, and any opacities."""

    pixels: Maps
    alpha: np.ndarray | None


class Codec:
    """Compresses images with one model, and decompresses them. Several threads may share one."""

    def __init__(self, model: ModelFile, placement: Placement) -> None:
        identities = model.identities()
        self.model, self.identity, self._placement = model, identities[0], placement
        self._models = dict.fromkeys(identities, model)
        self._networks: dict[tuple[ModelFile, bool], TiledNetwork] = {}
        self._network = self._network_of(model)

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
        require_torch("a device")
        return self._placement.device

    @property
    def version(self) -> str:
        """Changes whenever its files or its pictures might."""
        return f"{self.model.digest.hex()}, {self._network.runtime.description}"

    def compress(
        self,
        image: AnyImage,
        quality: int | None = None,
        *,
        bpp: float | None = None,
        max_bytes: int | None = None,
        effort: int = 0,
        exact: bool | None = None,
    ) -> bytes:
        """Returns a whole `.clc` file. Quality 0 gives about 0.05 bits a pixel on photos, and 100 about 1.

        The default is 50. In its place, `bpp` is a rate to come near, and `max_bytes` a size never to exceed.
        `effort` is a number of slow steps that fit the file to what models see. It needs the `metric` extra.
        An image of at most 64 values, or of one channel deeper than 8 bits, is stored without loss.
        `exact` forces that for any image, or forbids it.
        """
        self.check_settings(quality, bpp, max_bytes, effort)
        if not (bpp or max_bytes):
            return self.compress_batch([image], quality, effort=effort, exact=exact)[0]
        picture = _picture_or_exact_file(image, exact)
        if isinstance(picture, bytes):
            if max_bytes and len(picture) > max_bytes:
                raise ClipcodecError(
                    f"{max_bytes} bytes is too few: stored exactly, this image takes {len(picture)}. "
                    "To allow loss, pass --no-exact (exact=False)"
                )
            return picture
        # A rate lies in the middle of the sizes that the search accepts.
        budget = max_bytes or (bpp or 0) * picture.pixels[..., 0].size / 8 / AIM
        data = file_within(
            budget,
            self._network,
            picture.pixels,
            lambda level: self._latent([picture], level, effort),
            lambda latent, level: self._files([picture], latent, level)[0],
        )
        if max_bytes and len(data) > max_bytes:
            raise ClipcodecError(f"{max_bytes} bytes is too few: the smallest file has {len(data)}")
        return data

    def compress_batch(
        self,
        images: Iterable[AnyImage],
        quality: int | None = None,
        *,
        effort: int = 0,
        exact: bool | None = None,
    ) -> list[bytes]:
        """Returns a file for each image. Small images of one size are coded together, which is quicker."""
        self.check_settings(quality, effort=effort)
        if is_one_image(images):
            raise ClipcodecError("expected several images, not one: call compress, or put it in a list")
        level = DEFAULT_QUALITY if quality is None else int(quality)
        if self.model.config.one_rate:
            level = NO_QUALITY

        def size(picture: Picture | bytes) -> tuple[int, ...]:
            return EXACT if isinstance(picture, bytes) else picture.pixels.shape[:2]

        def together(pictures: list[Any]) -> list[bytes]:
            if isinstance(pictures[0], bytes):
                return pictures
            return self._files(pictures, self._latent(pictures, level, effort), level)

        prepared = (_picture_or_exact_file(image, exact) for image in images)
        return in_batches(prepared, size, together, self._network.runtime.on_cpu)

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

        def image(decoded: Decoded) -> Image.Image:
            pixels = as_array(decoded.pixels)
            return Image.fromarray(pixels if decoded.alpha is None else np.dstack([pixels, decoded.alpha]))

        decodings = self._decoded(files, _decoding(for_people, fast), for_tensors=False)
        return [image(one) if isinstance(one, Decoded) else one for one in decodings]

    def decompress_to_tensors(
        self, files: Iterable[bytes], for_people: bool = False, *, fast: bool = False
    ) -> "list[torch.Tensor]":
        """Returns each image as (channels, height, width), on the codec's device.

        A picture is uint8. An exact image has its own channels and type, and a palette image its indices.
        """
        require_torch("decoding to tensors")
        import torch

        def tensor(decoded: Decoded | Image.Image) -> torch.Tensor:
            if isinstance(decoded, Decoded):
                parts = [torch.as_tensor(part, device=self.device) for part in decoded if part is not None]
                return (torch.dstack(parts) if len(parts) > 1 else parts[0]).movedim(-1, 0)
            return torch.as_tensor(values_of(decoded), device=self.device).movedim(-1, 0)

        return list(map(tensor, self._decoded(files, _decoding(for_people, fast), for_tensors=True)))

    def check_settings(
        self, quality: int | None, bpp: float | None = None, max_bytes: int | None = None, effort: int = 0
    ) -> None:
        """Raises the error that `compress` would, for these arguments."""
        given = [value for value in (quality, bpp, max_bytes) if value is not None]
        if given and self.model.config.one_rate:
            raise ClipcodecError(ONE_RATE)
        if len(given) > 1:
            raise ClipcodecError("give only one of quality, bpp and max_bytes")
        if quality is not None and quality not in range(101):
            raise ClipcodecError(f"quality is a whole number from 0 to 100, not {quality!r}")
        if given and quality is None and not 0 < given[0] < math.inf:
            raise ClipcodecError(f"bpp and max_bytes are above 0, not {given[0]!r}")
        if effort not in range(MOST_EFFORT + 1):
            raise ClipcodecError(f"effort is a whole number from 0 to {MOST_EFFORT}, not {effort!r}")
        if effort and self.model.config.one_rate:
            raise ClipcodecError("a full-size model takes no effort")
        if effort:
            # A download that fails does so here, once, and not for every file.
            _ = self._refiner

    @cached_property
    def _refiner(self) -> "Refiner":
        require_torch("effort")
        from .encoder.effort import Refiner

        return Refiner(self.model, self._placement.device, self._placement.dtype)

    def _latent(self, pictures: Sequence[Picture], quality: int, effort: int) -> Maps:
        pixels = np.stack([one.pixels for one in pictures]) if pictures[1:] else pictures[0].pixels[None]
        latent = self._network.analyse(pixels, [quality] * len(pictures))
        if effort:
            for index in range(len(pictures)):
                self._refiner.refine(
                    latent[index : index + 1], pixels[index : index + 1], quality, int(effort)
                )
        return latent

    def _files(self, pictures: Sequence[Picture], latent: Maps, quality: int) -> list[bytes]:
        height, width, _ = pictures[0].pixels.shape
        written, parsed = self._network.write(latent, [quality] * len(pictures)), bool(self.model.parser)
        return [
            pack(Contents(self.identity, width, height, quality, streams, picture.alpha, parsed))
            for picture, streams in zip(pictures, written, strict=True)
        ]

    def _decoded(
        self, files: Iterable[bytes], decoding: Decoding, for_tensors: bool
    ) -> list[Decoded | Image.Image]:
        if isinstance(files, bytes | bytearray | memoryview):
            raise ClipcodecError("expected several files, not one: call decompress, or put it in a list")

        def kind(one: Contents) -> tuple:
            return EXACT if one.exact else (one.height, one.width, one.model, one.parsed, len(one.streams))

        def together(some: list[Contents]) -> list[Decoded | Image.Image]:
            if some[0].exact:
                return list(map(exact_image, some))
            return list(_pictures(self._network_of(self._writer_of(some[0]), for_tensors), some, decoding))

        on_cpu = self._network_of(self.model, for_tensors).runtime.on_cpu
        return in_batches((unpack(bytes(data)) for data in files), kind, together, on_cpu)

    def _writer_of(self, file: Contents) -> ModelFile:
        if file.model not in self._models:
            if (name := shipped_name(file.model)) is None:
                raise ClipcodecError(
                    f"written by the model {file.model.hex()}, which is not at hand: "
                    "give that model's file with --model, or upgrade clipcodec"
                )
            model = ModelFile(name)
            if not model.digest.startswith(file.model):
                raise ClipcodecError(f"{model.path} has been altered: install clipcodec again")
            self._models[file.model] = model
        if file.parsed != bool(self._models[file.model].parser):
            raise ClipcodecError(f"the file is damaged: its model does not write format {file.version}")
        return self._models[file.model]

    def _network_of(self, model: ModelFile, for_tensors: bool = False) -> TiledNetwork:
        key = model, self._placement.on_torch(model, for_tensors)
        if key not in self._networks:
            self._networks[key] = self._placement.network(*key)
        return self._networks[key]


def _decoding(for_people: bool, fast: bool) -> Decoding:
    if for_people and fast:
        raise ClipcodecError(
            "the fast decoding is for machines: ask for it or for the one for people, not both"
        )
    if for_people:
        return "people"
    return "light" if fast else "full"


def _pictures(network: TiledNetwork, files: Sequence[Contents], decoding: Decoding) -> list[Decoded]:
    qualities, height, width = [one.quality for one in files], files[0].height, files[0].width
    latent = network.read([one.streams for one in files], qualities, height, width)
    pictures = network.synthesise(latent, qualities, decoding)[:, :height, :width]
    return [
        Decoded(pixels, read_alpha(one.alpha, width, height) if one.alpha else None)
        for pixels, one in zip(pictures, files, strict=True)
    ]


def _picture_or_exact_file(image: AnyImage, exact: bool | None) -> Picture | bytes:
    raster = as_raster(image, exact)
    if stays_exact(raster, exact):
        return exact_file(raster.image)
    values = np.asarray(raster.picture(keep_alpha=True))
    alpha = write_alpha(values[..., 3]) if values.shape[2] > 3 else b""
    return Picture(values[..., :3], alpha)
