"""Latents to streams of formats 1 and 2 and back. The schedule chooses their tables, in float64."""

import binascii
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...common.errors import ClipcodecError
from ..bitstream.container import LACKS_A_TILE, TOO_FEW_BYTES
from ..bitstream.entropy_coding import (
    GAUSSIANS,
    WRONG_SYMBOLS,
    SymbolReader,
    Tables,
    as_int16,
    information,
    write_symbols,
)
from ..bitstream.tables import choose_shift, scale_positions, table_indices
from ..networks.sources import Gaussian, Latents, Part, Prediction
from .torch_runtime import TorchRuntime

SPARE_BITS = 1024
QUICK_TO_READ = 2**20  # symbols, or about a megapixel: so few need no early check
_FIELDS = struct.Struct(">BH")


class Stream(NamedTuple):
    """The symbols of one tile."""

    table_shift: int
    symbol_checksum: int
    payload: bytes

    @classmethod
    def from_bytes(cls, data: bytes) -> "Stream":
        if len(data) < _FIELDS.size:
            raise ClipcodecError(LACKS_A_TILE)
        shift, checksum = _FIELDS.unpack_from(data)
        return cls(shift, checksum, data[_FIELDS.size :])

    def __bytes__(self) -> bytes:
        return _FIELDS.pack(self.table_shift, self.symbol_checksum) + self.payload


class ScheduledStreams:
    """Writes and reads one tile of a batch, with a stream for each image."""

    def __init__(self, runtime: TorchRuntime, channels: int) -> None:
        self._runtime, self._channels = runtime, channels

    def write(self, latent: Tensor, qualities: Sequence[int]) -> list[bytes]:
        source = WritingSource(self._runtime.latents(latent, qualities))
        self._runtime.run_schedule(source, qualities, *latent.shape[1:3])
        return [bytes(source.stream(image)) for image in range(len(qualities))]

    def read(self, streams: Sequence[bytes], qualities: Sequence[int], rows: int, columns: int) -> Tensor:
        source = ReadingSource(list(map(Stream.from_bytes, streams)), rows * columns * self._channels)
        latent = self._runtime.run_schedule(source, qualities, rows, columns)
        source.verify()
        return latent


def _ladder(prediction: Prediction) -> tuple[np.ndarray, Tables]:
    """Where each symbol falls among some tables, a row for each image."""
    if isinstance(prediction, Gaussian):
        return scale_positions(prediction.log_scale.flatten(1).cpu().numpy()), GAUSSIANS
    counts, places = prediction.counts.cpu().numpy(), np.arange(prediction.mean[0].numel())
    return np.tile(places % len(counts) + 0.5, (len(prediction.mean), 1)), Tables(counts.__getitem__)


def _checksum(parts: Sequence[np.ndarray], image: int) -> int:
    symbols = np.concatenate([part[image] for part in parts]).astype("<i2", copy=False)
    return binascii.crc32(symbols.data) & 0xFFFF


class WritingSource:
    """The encoder's source: it rounds the true latents, and keeps the symbols to code them."""

    def __init__(self, latents: Latents) -> None:
        self._latents = latents
        self._symbols: list[np.ndarray] = []
        self._ladders: list[tuple[np.ndarray, Tables]] = []

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        rounded = prediction.in_steps(part(self._latents)).round_()
        self._symbols.append(as_int16(rounded.flatten(1).cpu().numpy()))
        self._ladders.append(_ladder(prediction))
        return rounded

    def stream(self, image: int) -> Stream:
        """Codes one image's symbols, once the schedule has run."""
        shift = choose_shift([positions[image] for positions, _ in self._ladders])
        parts = [
            (symbols[image], table_indices(positions[image], shift), tables)
            for symbols, (positions, tables) in zip(self._symbols, self._ladders, strict=True)
        ]
        return Stream(shift, _checksum(self._symbols, image), write_symbols(parts))


class ReadingSource:
    """The decoder's source: it reads each part's symbols from a stream for each image."""

    def __init__(self, streams: Sequence[Stream], latent_symbols: int) -> None:
        """`latent_symbols` is how many follow the hyper-latent's in each stream."""
        self._streams, self._readers = streams, [SymbolReader(stream.payload) for stream in streams]
        self._latent_symbols = latent_symbols
        self._symbols: list[np.ndarray] = []

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        positions, tables = _ladder(prediction)
        rows = []
        for stream, reader, row in zip(self._streams, self._readers, positions, strict=True):
            indices = table_indices(row, stream.table_shift)
            rows.append(reader.read(indices, tables))
            is_hyper_latent = not self._symbols
            if is_hyper_latent and self._latent_symbols > QUICK_TO_READ and not reader.words_left:
                self._check_claim(stream, reader, rows[-1], information(rows[-1], indices, tables))
        self._symbols.append(np.stack(rows))
        return torch.from_numpy(self._symbols[-1]).to(prediction.mean).view(prediction.mean.shape)

    def _check_claim(self, stream: Stream, reader: SymbolReader, hyper: np.ndarray, bits: float) -> None:
        """Refuses a payload that has run dry in the hyper-latent, before any network runs on its area.

        Only a stream's last zeros cost no bytes. So if the hyper-latent alone is worth far more than the
        payload, every later symbol is zero, and the checksum can be tested now.
        """
        if bits < 2 * 8 * len(stream.payload) + SPARE_BITS:
            return
        if not reader.finished:
            raise ClipcodecError(TOO_FEW_BYTES)
        checksum, zeros = binascii.crc32(hyper.astype("<i2").data), memoryview(bytes(2**20))
        for left in range(2 * self._latent_symbols, 0, -len(zeros)):
            checksum = binascii.crc32(zeros[:left], checksum)
        if checksum & 0xFFFF != stream.symbol_checksum:
            raise ClipcodecError(TOO_FEW_BYTES)

    def verify(self) -> None:
        """Raises an error unless every symbol came out as written, once the schedule has run."""
        for image, (stream, reader) in enumerate(zip(self._streams, self._readers, strict=True)):
            if _checksum(self._symbols, image) != stream.symbol_checksum or not reader.finished:
                raise ClipcodecError(WRONG_SYMBOLS)
