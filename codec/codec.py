"""The codec that users call."""

from pathlib import Path
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..checkpoints import DEFAULT_MODEL, find_model, shipped_name
from ..checkpoints.errors import ClipcodecError
from ..metric.precision import Precision, autocast, choose_device, choose_dtype
from .bitstream.container import IDENTITY_BYTES, NO_QUALITY, Header, check_size, pack, unpack
from .bitstream.sources import ReadingSource, WritingSource
from .images import as_shown
from .model_file import load_model, model_digest
from .networks.checkerboard import Checkerboard
from .networks.config import STRIDE
from .networks.layers import pad_to_multiple
from .networks.network import Network
from .networks.sources import Latents, Source

DEFAULT_QUALITY = 50
ONE_RATE = "this model has one rate, so it takes no quality: choose another model for another rate"


class Codec:
    def __init__(self, network: Network, digest: bytes, device: torch.device, dtype: torch.dtype) -> None:
        self.digest, self.device, self.dtype = digest, device, dtype
        self.identity, self.config = digest[:IDENTITY_BYTES], network.config
        self._network = network.requires_grad_(False).to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        # No TF32, autocast or matmul setting reaches float64, so the scales come out alike everywhere.
        # Apple's GPUs have no float64.
        self._exact_device = torch.device("cpu") if device.type == "mps" else device
        network.schedule.to(self._exact_device).double()
        self._shipped: dict[str, Codec] = {}

    @classmethod
    def load(
        cls,
        name_or_path: str | Path = DEFAULT_MODEL,
        device: str | torch.device | None = None,
        precision: Precision = "auto",
    ) -> Self:
        """`precision` is that of the transforms. Files written in one decode in any other."""
        device = choose_device(device)
        return cls(
            load_model(name_or_path), model_digest(name_or_path), device, choose_dtype(precision, device)
        )

    @torch.inference_mode()
    def compress(self, image: Image.Image, quality: int | None = None) -> bytes:
        """A whole `.clc` file. Quality 0 gives about 0.05 bits a pixel on photos, and 100 about 1.

        The default is 50. A model that has one rate takes no quality.
        """
        quality = self._checked(quality)
        check_size(*image.size)
        image = as_shown(image)
        pixels = pad_to_multiple(
            torch.from_numpy(np.array(image))[None].to(self.device), self.config.multiple
        )
        with autocast(self.device, self.dtype):
            latents = self._network.analyse(pixels.float().div_(255), self._quality(quality))
        source = WritingSource(Latents(*(latent.to(self._exact_device) for latent in latents)))
        self._run_schedule(source, quality, *image.size)
        payload, shift, checksum = source.finish()
        return pack(Header(self.identity, *image.size, quality, shift, checksum), payload)

    @torch.inference_mode()
    def decompress(self, data: bytes, for_people: bool = False) -> Image.Image:
        """The RGB picture in a file that this model, or any shipped one, wrote.

        A model with two decodings gives the one for machines, unless `for_people`.
        """
        header, payload = unpack(bytes(data))
        if header.model != self.identity:
            return self._codec_for(header.model).decompress(data, for_people)
        source = ReadingSource(payload, header.table_shift)
        latent = self._run_schedule(source, header.quality, header.width, header.height)
        source.verify(header.symbol_checksum)
        with autocast(self.device, self.dtype):
            quality = self._quality(header.quality)
            for_machines = torch.full_like(quality, not for_people)
            pixels = self._network.synthesis(latent.float().to(self.device), quality, for_machines)
        pixels = pixels[0, : header.height, : header.width].mul_(255).round_().clamp_(0, 255)
        return Image.fromarray(pixels.byte().cpu().numpy())

    def _checked(self, quality: int | None) -> int:
        if quality is None:
            return NO_QUALITY if self.config.one_rate else DEFAULT_QUALITY
        if self.config.one_rate:
            raise ClipcodecError(ONE_RATE)
        if quality not in range(101):
            raise ClipcodecError(f"quality is a whole number from 0 to 100, not {quality!r}")
        return int(quality)

    def _quality(self, quality: int) -> Tensor:
        return torch.tensor([quality], dtype=torch.float32, device=self.device)

    def _run_schedule(self, source: Source, quality: int, width: int, height: int) -> Tensor:
        rows, columns = ((side + -side % self.config.multiple) // STRIDE for side in (height, width))
        board = Checkerboard(rows, columns, self._exact_device)
        with autocast(self._exact_device, torch.float64):
            return self._network.schedule(
                source, self._quality(quality).to(self._exact_device).double(), board
            )

    def _codec_for(self, identity: bytes) -> "Codec":
        name = shipped_name(identity)
        if name is None:
            raise ClipcodecError(
                f"written by the model {identity.hex()}, which is not at hand: "
                "give that model's file with --model, or upgrade clipcodec"
            )
        if name not in self._shipped:
            codec = Codec(load_model(name), model_digest(name), self.device, self.dtype)
            if codec.identity != identity:
                raise ClipcodecError(f"{find_model(name)} has been altered: install clipcodec again")
            self._shipped[name] = codec
        return self._shipped[name]
