"""The schedule's two coding sources: one rounds and writes, the other reads. Each takes a batch."""

import binascii
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...checkpoints.errors import ClipcodecError
from ..networks.sources import Gaussian, Latents, Part, Prediction
from .container import Stream
from .entropy_coding import GAUSSIANS, LARGEST_SYMBOL, SymbolReader, Tables, write_symbols
from .tables import choose_shift, scale_positions, table_indices


def _ladder(prediction: Prediction) -> tuple[np.ndarray, Tables]:
    """Where each symbol falls among some tables, a row for each image."""
    if isinstance(prediction, Gaussian):
        return scale_positions(prediction.log_scale.flatten(1).cpu().numpy()), GAUSSIANS
    counts, places = prediction.counts.cpu().numpy(), np.arange(prediction.mean[0].numel())
    return np.tile(places % len(counts) + 0.5, (len(prediction.mean), 1)), Tables(counts.__getitem__)


def _checksum(parts: Sequence[np.ndarray], image: int) -> int:
    return (
        binascii.crc32(np.concatenate([part[image] for part in parts]).astype("<i2", copy=False).data)
        & 0xFFFF
    )


class WritingSource:
    def __init__(self, latents: Latents) -> None:
        self._latents = latents
        self._symbols: list[np.ndarray] = []
        self._ladders: list[tuple[np.ndarray, Tables]] = []

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        rounded = prediction.in_steps(part(self._latents)).round_()
        flat = rounded.flatten(1).cpu().numpy()
        if not np.abs(flat).max(initial=0) <= LARGEST_SYMBOL:
            raise ClipcodecError("the model produced a value too large to code")
        self._symbols.append(flat.astype(np.int16))
        self._ladders.append(_ladder(prediction))
        return rounded

    def stream(self, image: int) -> Stream:
        shift = choose_shift([positions[image] for positions, _ in self._ladders])
        parts = [
            (symbols[image], table_indices(positions[image], shift), tables)
            for symbols, (positions, tables) in zip(self._symbols, self._ladders, strict=True)
        ]
        return Stream(shift, _checksum(self._symbols, image), write_symbols(parts))


class ReadingSource:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams, self._readers = streams, [SymbolReader(stream.payload) for stream in streams]
        self._symbols: list[np.ndarray] = []

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        positions, tables = _ladder(prediction)
        images = zip(self._streams, self._readers, positions, strict=True)
        rows = [reader.read(table_indices(row, stream.table_shift), tables) for stream, reader, row in images]
        self._symbols.append(np.stack(rows))
        return torch.from_numpy(self._symbols[-1]).to(prediction.mean).view(prediction.mean.shape)

    def verify(self) -> None:
        for image, (stream, reader) in enumerate(zip(self._streams, self._readers, strict=True)):
            if _checksum(self._symbols, image) != stream.symbol_checksum or not reader.finished:
                raise ClipcodecError(
                    "the file is damaged: it does not decode to the symbols that were written"
                )
