"""The schedule's two coding sources: one rounds and writes, the other reads."""

import binascii

import numpy as np
import torch
from torch import Tensor

from ...checkpoints.errors import ClipcodecError
from ..networks.sources import Latents, Part, Prediction
from .entropy_coding import LARGEST_SYMBOL, SymbolReader, write_symbols
from .tables import choose_shift, scale_positions, table_indices


def _positions(prediction: Prediction) -> np.ndarray:
    return scale_positions(prediction.log_scale.flatten().cpu().numpy())


def _extend_checksum(checksum: int, symbols: np.ndarray) -> int:
    return binascii.crc32(symbols.astype("<i2", copy=False).data, checksum)


class WritingSource:
    def __init__(self, latents: Latents) -> None:
        self._latents = latents
        self._symbols: list[np.ndarray] = []
        self._positions: list[np.ndarray] = []
        self._checksum = 0

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        rounded = prediction.in_steps(part(self._latents)).round_()
        flat = rounded.flatten().cpu().numpy()
        if not np.abs(flat).max(initial=0) <= LARGEST_SYMBOL:
            raise ClipcodecError("the model produced a value too large to code")
        self._symbols.append(flat.astype(np.int16))
        self._positions.append(_positions(prediction))
        self._checksum = _extend_checksum(self._checksum, self._symbols[-1])
        return rounded

    def finish(self) -> tuple[bytes, int, int]:
        """The payload, the table shift and the symbols' checksum."""
        shift = choose_shift(self._positions)
        tables = [table_indices(positions, shift) for positions in self._positions]
        return write_symbols(list(zip(self._symbols, tables, strict=True))), shift, self._checksum & 0xFFFF


class ReadingSource:
    def __init__(self, payload: bytes, shift: int) -> None:
        self._reader, self._shift, self._checksum = SymbolReader(payload), shift, 0

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        symbols = self._reader.read(table_indices(_positions(prediction), self._shift))
        self._checksum = _extend_checksum(self._checksum, symbols)
        return torch.from_numpy(symbols).to(prediction.mean).view(prediction.log_scale.shape)

    def verify(self, checksum: int) -> None:
        if self._checksum & 0xFFFF != checksum or not self._reader.finished:
            raise ClipcodecError("the file is damaged: it does not decode to the symbols that were written")
