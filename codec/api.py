"""The codec that users call."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..checkpoints import DEFAULT_MODEL, find_model, shipped_name
from ..common.devices import Precision, choose_device, choose_dtype
from ..common.errors import ClipcodecError
from .bitstream.alpha import read_alpha, write_alpha
from .bitstream.container import NO_QUALITY, Contents, pack, unpack
from .encoder.rate_control import AIM, file_within
from .engine.batching import in_batches
from .engine.model_file import ModelFile
from .engine.tiled_network import TiledNetwork
from .images.arrays import AnyImage, as_raster, as_tensor, is_one_image
from .images.exact import exact_file, exact_image, stays_exact

if TYPE_CHECKING:
    from .encoder.effort import Refiner

DEFAULT_QUALITY, MOST_EFFORT = 50, 100
ONE_RATE = "this model has one rate, so it takes no quality or size: choose another model for another rate"
# Among batches of pictures, exact files are a kind that has no pixels to code.
EXACT = (0, 0)


class Picture(NamedTuple):
    """What is coded with loss: uint8 RGB with channels last, and the coded transparency."""

    pixels: Tensor
    alpha: bytes


class Codec:
    """Compresses images with one model, and decompresses them. Several threads may share one."""

    def __init__(self, model: ModelFile, device: torch.device, dtype: torch.dtype) -> None:
        network, identities = model.network(), model.identities()
        self.digest, self.identity, self.config = model.digest, identities[0], network.config
        self.device, self.dtype = device, dtype
        self._networks = dict.fromkeys(identities, TiledNetwork(network, device, dtype))

    @classmethod
    def load(
        cls,
        name_or_path: str | Path = DEFAULT_MODEL,
        device: str | torch.device | None = None,
        precision: Precision = "auto",
    ) -> Self:
        """Loads a shipped model by name, a model file, or `hf:OWNER/REPOSITORY`.

        `precision` is that of the transforms. A file that is written in one decodes in any other.
        """
        device = choose_device(device)
        return cls(ModelFile(name_or_path), device, choose_dtype(precision, device))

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
        budget = max_bytes or (bpp or 0) * picture.pixels[..., 0].numel() / 8 / AIM
        data = file_within(
            budget,
            self._networks[self.identity],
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
        if self.config.one_rate:
            level = NO_QUALITY

        def size(picture: Picture | bytes) -> tuple[int, ...]:
            return EXACT if isinstance(picture, bytes) else picture.pixels.shape[:2]

        def together(pictures: list[Any]) -> list[bytes]:
            if isinstance(pictures[0], bytes):
                return pictures
            return self._files(pictures, self._latent(pictures, level, effort), level)

        prepared = (_picture_or_exact_file(image, exact) for image in images)
        return in_batches(prepared, size, together, self.device)

    def decompress(self, data: bytes, for_people: bool = False) -> Image.Image:
        """Returns the image in a file that this model, or any shipped one, wrote.

        A picture is RGB or RGBA, and an exact image has its own mode. A model with two decodings gives the
        one for machines, unless `for_people`.
        """
        return self.decompress_batch([data], for_people)[0]

    def decompress_batch(self, files: Iterable[bytes], for_people: bool = False) -> list[Image.Image]:
        """Returns the image in each file. Small images of one size are decoded together."""
        return [
            Image.fromarray(image.movedim(0, -1).cpu().numpy()) if isinstance(image, Tensor) else image
            for image in self._decoded(files, for_people)
        ]

    def decompress_to_tensors(self, files: Iterable[bytes], for_people: bool = False) -> list[Tensor]:
        """Returns each image as (channels, height, width), on the codec's device.

        A picture is uint8. An exact image has its own channels and type, and a palette image its indices.
        """
        return [
            image if isinstance(image, Tensor) else as_tensor(image).to(self.device)
            for image in self._decoded(files, for_people)
        ]

    def check_settings(
        self, quality: int | None, bpp: float | None = None, max_bytes: int | None = None, effort: int = 0
    ) -> None:
        """Raises the error that `compress` would, for these arguments."""
        given = [value for value in (quality, bpp, max_bytes) if value is not None]
        if given and self.config.one_rate:
            raise ClipcodecError(ONE_RATE)
        if len(given) > 1:
            raise ClipcodecError("give only one of quality, bpp and max_bytes")
        if quality is not None and quality not in range(101):
            raise ClipcodecError(f"quality is a whole number from 0 to 100, not {quality!r}")
        if given and quality is None and not 0 < given[0] < math.inf:
            raise ClipcodecError(f"bpp and max_bytes are above 0, not {given[0]!r}")
        if effort not in range(MOST_EFFORT + 1):
            raise ClipcodecError(f"effort is a whole number from 0 to {MOST_EFFORT}, not {effort!r}")
        if effort and self.config.one_rate:
            raise ClipcodecError("a full-size model takes no effort")
        if effort:
            # A download that fails does so here, once, and not for every file.
            _ = self._refiner

    @cached_property
    def _refiner(self) -> "Refiner":
        from .encoder.effort import Refiner

        return Refiner(self._networks[self.identity].network, self.device, self.dtype)

    def _latent(self, pictures: Sequence[Picture], quality: int, effort: int) -> Tensor:
        pixels = torch.stack([picture.pixels for picture in pictures])
        latent = self._networks[self.identity].analyse(pixels, [quality] * len(pictures))
        if not effort:
            return latent
        images = zip(latent.split(1), pixels.split(1), strict=True)
        return torch.cat([self._refiner.refine(*image, quality, int(effort)) for image in images])

    def _files(self, pictures: Sequence[Picture], latent: Tensor, quality: int) -> list[bytes]:
        height, width, _ = pictures[0].pixels.shape
        written = self._networks[self.identity].write(latent, [quality] * len(pictures))
        return [
            pack(Contents(self.identity, width, height, quality, streams, picture.alpha))
            for picture, streams in zip(pictures, written, strict=True)
        ]

    def _decoded(self, files: Iterable[bytes], for_people: bool) -> list[Tensor | Image.Image]:
        """Pictures as tensors, and exact images as Pillow's."""
        if isinstance(files, bytes | bytearray | memoryview):
            raise ClipcodecError("expected several files, not one: call decompress, or put it in a list")

        def kind(one: Contents) -> tuple:
            return EXACT if one.exact else (one.height, one.width, one.model, len(one.streams))

        def together(some: list[Contents]) -> list[Tensor | Image.Image]:
            return list(map(exact_image, some) if some[0].exact else self._pictures(some, for_people))

        return in_batches((unpack(bytes(data)) for data in files), kind, together, self.device)

    def _pictures(self, files: Sequence[Contents], for_people: bool) -> list[Tensor]:
        network, qualities = self._network_for(files[0].model), [one.quality for one in files]
        height, width = files[0].height, files[0].width
        latent = network.read([one.streams for one in files], qualities, height, width)
        images = list(network.synthesise(latent, qualities, for_people)[:, :height, :width].movedim(-1, 1))
        for index, one in enumerate(files):
            if one.alpha:
                alpha = torch.from_numpy(read_alpha(one.alpha, width, height)).to(self.device)
                images[index] = torch.cat([images[index], alpha[None]])
        return images

    def _network_for(self, identity: bytes) -> TiledNetwork:
        if identity not in self._networks:
            if (name := shipped_name(identity)) is None:
                raise ClipcodecError(
                    f"written by the model {identity.hex()}, which is not at hand: "
                    "give that model's file with --model, or upgrade clipcodec"
                )
            model = ModelFile(name)
            if not model.digest.startswith(identity):
                raise ClipcodecError(f"{find_model(name)} has been altered: install clipcodec again")
            self._networks[identity] = TiledNetwork(model.network(), self.device, self.dtype)
        return self._networks[identity]


def _picture_or_exact_file(image: AnyImage, exact: bool | None) -> Picture | bytes:
    raster = as_raster(image, exact)
    if stays_exact(raster, exact):
        return exact_file(raster.image)
    values = np.array(raster.picture(keep_alpha=True))
    alpha = write_alpha(values[..., 3]) if values.shape[2] > 3 else b""
    return Picture(torch.from_numpy(values[..., :3]), alpha)
