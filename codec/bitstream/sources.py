"""The schedule's two coding sources: one rounds and writes, the other reads."""

import binascii

import numpy as np
import torch
from torch import Tensor

from ...checkpoints.errors import ClipcodecError
from ..networks.sources import Gaussian, Latents, Part, Prediction
from .entropy_coding import GAUSSIANS, LARGEST_SYMBOL, SymbolReader, Tables, write_symbols
from .tables import choose_shift, scale_positions, table_indices


def _ladder(prediction: Prediction) -> tuple[np.ndarray, Tables]:
    """Where each symbol falls among some tables."""
    if isinstance(prediction, Gaussian):
        return scale_positions(prediction.log_scale.flatten().cpu().numpy()), GAUSSIANS
    counts = prediction.counts.cpu().numpy()
    return np.arange(prediction.mean.numel()) % len(counts) + 0.5, Tables(counts.__getitem__)


def _extend_checksum(checksum: int, symbols: np.ndarray) -> int:
    return binascii.crc32(symbols.astype("<i2", copy=False).data, checksum)


class WritingSource:
    def __init__(self, latents: Latents) -> None:
        self._latents = latents
        self._parts: list[tuple[np.ndarray, np.ndarray, Tables]] = []
        self._checksum = 0

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        rounded = prediction.in_steps(part(self._latents)).round_()
        flat = rounded.flatten().cpu().numpy()
        if not np.abs(flat).max(initial=0) <= LARGEST_SYMBOL:
            raise ClipcodecError("the model produced a value too large to code")
        self._parts.append((symbols := flat.astype(np.int16), *_ladder(prediction)))
        self._checksum = _extend_checksum(self._checksum, symbols)
        return rounded

    def finish(self) -> tuple[bytes, int, int]:
        """The payload, the table shift and the symbols' checksum."""
        shift = choose_shift([positions for _, positions, _ in self._parts])
        parts = [
            (symbols, table_indices(positions, shift), tables) for symbols, positions, tables in self._parts
        ]
        return write_symbols(parts), shift, self._checksum & 0xFFFF


class ReadingSource:
    def __init__(self, payload: bytes, shift: int) -> None:
        self._reader, self._shift, self._checksum = SymbolReader(payload), shift, 0

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        positions, tables = _ladder(prediction)
        symbols = self._reader.read(table_indices(positions, self._shift), tables)
        self._checksum = _extend_checksum(self._checksum, symbols)
        return torch.from_numpy(symbols).to(prediction.mean).view(prediction.mean.shape)

    def verify(self, checksum: int) -> None:
        if self._checksum & 0xFFFF != checksum or not self._reader.finished:
            raise ClipcodecError("the file is damaged: it does not decode to the symbols that were written")
