"""A network at work on batches of one size, a tile at a time, so that memory hardly grows with the image."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ...common.devices import autocast
from ..bitstream.container import Stream
from ..networks.checkerboard import Checkerboard
from ..networks.config import STRIDE
from ..networks.layers import pad_to_multiple
from ..networks.network import Network
from ..networks.sources import Latents, Source
from .symbol_streams import ReadingSource, WritingSource
from .tiles import tiles


class TiledNetwork:
    """Runs a network for coding. The transforms see past a tile's edge, so tiles leave no seams.

    Pixels are uint8, shaped (images, height, width, 3). A latent is float32, shaped (images, rows, columns,
    channels). `qualities` has one for each image.
    """

    def __init__(self, network: Network, device: torch.device, dtype: torch.dtype) -> None:
        self._config, self._device, self._dtype = network.config, device, dtype
        self.network = network.requires_grad_(False).to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        # No TF32, autocast or matmul setting reaches float64, so the scales come out alike everywhere.
        # Apple's GPUs have no float64.
        self._exact_device = torch.device("cpu") if device.type == "mps" else device
        network.schedule.to(self._exact_device).double()

    @torch.inference_mode()
    def analyse(self, pixels: Tensor, qualities: Sequence[int]) -> Tensor:
        """Turns pixels into their latent."""
        latent, quality = self._empty_latent(*pixels.shape[:3]), self._vector(qualities)
        pixels = pad_to_multiple(pixels.to(self._device), self._config.multiple)
        for tile in tiles(latent):
            wider, inner = tile.widened(self._config.reach)
            with autocast(self._device, self._dtype):
                analysed = self.network.analysis(wider.of(pixels, STRIDE).float().div_(255), quality)
            tile.of(latent).copy_(inner.of(analysed))
        return latent

    @torch.inference_mode()
    def write(self, latent: Tensor, qualities: Sequence[int]) -> list[list[Stream]]:
        """Rounds and codes a latent. Returns each image's streams, one for each tile."""
        streams: list[list[Stream]] = [[] for _ in qualities]
        for tile in tiles(latent):
            main = tile.of(latent)
            with autocast(self._device, self._dtype):
                hyper = self.network.hyper_analysis(main, self._vector(qualities)).float()
            source = WritingSource(Latents(main.to(self._exact_device), hyper.to(self._exact_device)))
            self._run_schedule(source, qualities, main)
            for image, written in enumerate(streams):
                written.append(source.stream(image))
        return streams

    @torch.inference_mode()
    def read(
        self, streams: Sequence[Sequence[Stream]], qualities: Sequence[int], height: int, width: int
    ) -> Tensor:
        """Decodes each image's streams into the latent of images of this size."""
        latent = self._empty_latent(len(streams), height, width)
        parts = [tile.of(latent) for tile in tiles(latent)] if len(streams[0]) > 1 else [latent]
        for part, *of_each_image in zip(parts, *streams, strict=True):
            source = ReadingSource(of_each_image, part[0].numel())
            part.copy_(self._run_schedule(source, qualities, part))
            source.verify()
        return latent

    def synthesise(self, latent: Tensor, qualities: Sequence[int], for_people: bool) -> Tensor:
        """Turns a latent into pixels, which are still padded to whole latent positions."""
        count, rows, columns, _ = latent.shape
        # Made outside inference mode, so that the caller may do anything with it.
        pixels = torch.empty(
            count, STRIDE * rows, STRIDE * columns, 3, dtype=torch.uint8, device=self._device
        )
        quality, for_machines = self._vector(qualities), self._vector([not for_people] * count)
        with torch.inference_mode(), autocast(self._device, self._dtype):
            for tile in tiles(latent):
                wider, inner = tile.widened(self._config.reach)
                values = inner.of(self.network.synthesis(wider.of(latent), quality, for_machines), STRIDE)
                tile.of(pixels, STRIDE).copy_(values.mul_(255).round_().clamp_(0, 255))
        return pixels

    def _empty_latent(self, count: int, height: int, width: int) -> Tensor:
        multiple = self._config.multiple
        rows, columns = (math.ceil(side / multiple) * multiple // STRIDE for side in (height, width))
        shape = count, rows, columns, self._config.latent_channels
        return torch.empty(shape, dtype=torch.float32, device=self._device)

    def _vector(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)

    def _run_schedule(self, source: Source, qualities: Sequence[int], like: Tensor) -> Tensor:
        board = Checkerboard(like.shape[1], like.shape[2], self._exact_device)
        with autocast(self._exact_device, torch.float64):
            return self.network.schedule(
                source, self._vector(qualities).to(self._exact_device).double(), board
            )
