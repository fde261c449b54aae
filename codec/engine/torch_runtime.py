"""A model's torch modules as a runtime, on any device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...common.devices import autocast
from ..bitstream.parsed_symbols import Symbols
from ..networks.checkerboard import Checkerboard
from ..networks.compact.transforms import as_levels
from ..networks.sources import KnownSource, Latents, RoundingSource, Source
from .model_file import ModelFile
from .runtime import Decoding
from .tiles import TILE_POSITIONS
from .weights import light_of, network_of


class TorchRuntime:
    """A `Runtime` whose maps are tensors on `device`. The transforms compute in `dtype`."""

    piece_side, threads = TILE_POSITIONS, 1  # torch shares each operation among its own threads

    def __init__(self, model: ModelFile, device: torch.device, dtype: torch.dtype) -> None:
        self.description, self.on_cpu = str(dtype), device.type == "cpu"
        self.margin, self._device, self._dtype = model.config.reach, device, dtype
        self._network, self._light = network_of(model), light_of(model) if model.light_blocks else None
        for module in filter(None, (self._network, self._light)):
            module.requires_grad_(False).to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        # Without a parser the schedule chooses the tables. No TF32, autocast or matmul setting reaches
        # float64, so they come out alike everywhere. Apple's GPUs have no float64.
        self._schedule_dtype = torch.float32 if model.parser else torch.float64
        self._schedule_device = torch.device("cpu") if device.type == "mps" and not model.parser else device
        self._network.schedule.to(self._schedule_device, self._schedule_dtype)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        # Made outside inference mode, so that the caller may do anything with it.
        return torch.empty(shape, dtype=getattr(torch, dtype), device=self._device)

    @torch.inference_mode()
    def analyse(self, pixels: np.ndarray, qualities: Sequence[int]) -> Tensor:
        values = torch.tensor(pixels, device=self._device).float().div_(255)
        with autocast(self._device, self._dtype):
            return self._network.analysis(values, self._vector(qualities))

    @torch.inference_mode()
    def round(self, latent: Tensor, qualities: Sequence[int]) -> Symbols:
        source, (_, rows, columns, _) = RoundingSource(self.latents(latent, qualities)), latent.shape
        self.run_schedule(source, qualities, rows, columns)
        board = Checkerboard.of(rows, columns, self._device)
        return Symbols(*(symbols.cpu().numpy() for symbols in source.joined(board)))

    def reconstruct(self, symbols: Symbols, qualities: Sequence[int]) -> Tensor:
        known = Latents(*(torch.from_numpy(part).to(self._device).float() for part in symbols))
        return self.run_schedule(KnownSource(known), qualities, *symbols.main.shape[1:3])

    @torch.inference_mode()
    def synthesise(self, latent: Tensor, qualities: Sequence[int], decoding: Decoding) -> Tensor:
        synthesis = self._light if decoding == "light" and self._light else self._network.synthesis
        for_machines = self._vector([decoding != "people"] * len(qualities))
        with autocast(self._device, self._dtype):
            return as_levels(synthesis(latent, self._vector(qualities), for_machines))

    @torch.inference_mode()
    def latents(self, latent: Tensor, qualities: Sequence[int]) -> Latents:
        """Returns a latent with its hyper-latent, where the schedule can take them."""
        with autocast(self._device, self._dtype):
            hyper = self._network.hyper_analysis(latent, self._vector(qualities)).float()
        return Latents(latent.to(self._schedule_device), hyper.to(self._schedule_device))

    @torch.inference_mode()
    def run_schedule(self, source: Source, qualities: Sequence[int], rows: int, columns: int) -> Tensor:
        """Returns the latent that the source's symbols stand for."""
        board = Checkerboard.of(rows, columns, self._schedule_device)
        quality = self._vector(qualities).to(self._schedule_device).to(self._schedule_dtype)
        with autocast(self._schedule_device, self._schedule_dtype):
            return self._network.schedule(source, quality, board).float().to(self._device)

    def _vector(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)
