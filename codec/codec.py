"""The codec that users call."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import torch
from PIL import Image
from torch import Tensor

from ..checkpoints import DEFAULT_MODEL, find_model, shipped_name
from ..checkpoints.errors import ClipcodecError
from ..metric.precision import Precision, choose_device, choose_dtype
from .arrays import AnyImage, Picture, as_picture
from .batching import in_batches
from .bitstream.alpha import read_alpha
from .bitstream.container import IDENTITY_BYTES, NO_QUALITY, Contents, pack, unpack
from .coder import Coder
from .model_file import load_model, model_digest
from .networks.network import Network
from .rate_control import AIM, file_within

if TYPE_CHECKING:
    from .training.refining import Refiner

DEFAULT_QUALITY, MOST_EFFORT = 50, 100
ONE_RATE = "this model has one rate, so it takes no quality or size: choose another model for another rate"


class Codec:
    """Several threads may share one."""

    def __init__(self, network: Network, digest: bytes, device: torch.device, dtype: torch.dtype) -> None:
        self.digest, self.device, self.dtype = digest, device, dtype
        self.identity, self.config = digest[:IDENTITY_BYTES], network.config
        self._coders = {self.identity: Coder(network, device, dtype)}

    @classmethod
    def load(
        cls,
        name_or_path: str | Path = DEFAULT_MODEL,
        device: str | torch.device | None = None,
        precision: Precision = "auto",
    ) -> Self:
        """`precision` is that of the transforms. Files written in one decode in any other."""
        device, path = choose_device(device), find_model(name_or_path)
        return cls(load_model(path), model_digest(path), device, choose_dtype(precision, device))

    def compress(
        self,
        image: AnyImage,
        quality: int | None = None,
        *,
        bpp: float | None = None,
        max_bytes: int | None = None,
        effort: int = 0,
    ) -> bytes:
        """A whole `.clc` file. Quality 0 gives about 0.05 bits a pixel on photos, and 100 about 1.

        The default is 50. In its place, `bpp` is a rate to come near, and `max_bytes` a size never to exceed.
        `effort` is a number of slow steps that fit the file to what models see. It needs the `metric` extra.
        """
        self.check_settings(quality, bpp, max_bytes, effort)
        if not (bpp or max_bytes):
            return self.compress_batch([image], quality, effort=effort)[0]
        picture = as_picture(image)
        # A rate lies in the middle of the sizes that the search accepts.
        budget = max_bytes or (bpp or 0) * picture.pixels[..., 0].numel() / 8 / AIM
        data = file_within(
            budget,
            self._coders[self.identity],
            picture.pixels,
            lambda level: self._latent([picture], level, effort),
            lambda latent, level: self._files([picture], latent, level)[0],
        )
        if max_bytes and len(data) > max_bytes:
            raise ClipcodecError(f"{max_bytes} bytes is too few: the smallest file has {len(data)}")
        return data

    def compress_batch(
        self, images: Iterable[AnyImage], quality: int | None = None, *, effort: int = 0
    ) -> list[bytes]:
        """Small images of one size are coded together, which is quicker."""
        self.check_settings(quality, effort=effort)
        level = NO_QUALITY if self.config.one_rate else DEFAULT_QUALITY if quality is None else int(quality)

        def together(pictures: list[Picture]) -> list[bytes]:
            return self._files(pictures, self._latent(pictures, level, effort), level)

        return in_batches(
            map(as_picture, images), lambda picture: picture.pixels.shape[:2], together, self.device
        )

    def decompress(self, data: bytes, for_people: bool = False) -> Image.Image:
        """The RGB or RGBA picture in a file that this model, or any shipped one, wrote.

        A model with two decodings gives the one for machines, unless `for_people`.
        """
        return self.decompress_batch([data], for_people)[0]

    def decompress_batch(self, files: Iterable[bytes], for_people: bool = False) -> list[Image.Image]:
        tensors = self.decompress_to_tensors(files, for_people)
        return [Image.fromarray(pixels.movedim(0, -1).cpu().numpy()) for pixels in tensors]

    def decompress_to_tensors(self, files: Iterable[bytes], for_people: bool = False) -> list[Tensor]:
        """uint8, shaped (channels, height, width), on the codec's device."""

        def together(some: list[Contents]) -> list[Tensor]:
            coder, qualities = self._coder_for(some[0].model), [one.quality for one in some]
            height, width = some[0].height, some[0].width
            latent = coder.read([one.streams for one in some], qualities, height, width)
            images = list(coder.synthesise(latent, qualities, for_people)[:, :height, :width].movedim(-1, 1))
            for index, one in enumerate(some):
                if one.alpha:
                    alpha = torch.from_numpy(read_alpha(one.alpha, width, height)).to(self.device)
                    images[index] = torch.cat([images[index], alpha[None]])
            return images

        contents = (unpack(bytes(data)) for data in files)
        return in_batches(
            contents, lambda one: (one.height, one.width, one.model, len(one.streams)), together, self.device
        )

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
        from .training.refining import Refiner

        return Refiner(self._coders[self.identity].network, self.device, self.dtype)

    def _latent(self, pictures: Sequence[Picture], quality: int, effort: int) -> Tensor:
        pixels = torch.stack([picture.pixels for picture in pictures])
        latent = self._coders[self.identity].analyse(pixels, [quality] * len(pictures))
        if not effort:
            return latent
        images = zip(latent.split(1), pixels.split(1), strict=True)
        return torch.cat([self._refiner.refine(*image, quality, int(effort)) for image in images])

    def _files(self, pictures: Sequence[Picture], latent: Tensor, quality: int) -> list[bytes]:
        height, width, _ = pictures[0].pixels.shape
        written = self._coders[self.identity].write(latent, [quality] * len(pictures))
        return [
            pack(Contents(self.identity, width, height, quality, streams, picture.alpha))
            for picture, streams in zip(pictures, written, strict=True)
        ]

    def _coder_for(self, identity: bytes) -> Coder:
        if identity not in self._coders:
            if (name := shipped_name(identity)) is None:
                raise ClipcodecError(
                    f"written by the model {identity.hex()}, which is not at hand: "
                    "give that model's file with --model, or upgrade clipcodec"
                )
            if not model_digest(name).startswith(identity):
                raise ClipcodecError(f"{find_model(name)} has been altered: install clipcodec again")
            self._coders[identity] = Coder(load_model(name), self.device, self.dtype)
        return self._coders[identity]
