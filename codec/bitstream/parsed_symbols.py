"""The streams of format 3, whose tables come from a parser. docs/reference/format.md specifies them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ...common.errors import ClipcodecError
from .board_indices import board_indices
from .container import PIXELS_A_BYTE
from .entropy_coding import WRONG_SYMBOLS, SymbolReader, Tables, write_symbols
from .parser_layout import HYPER_STRIDE, SKIPPED, TABLE_COUNT, loudness, side_features
from .tables import TOTAL_COUNT

# A position is *surprising* if a symbol that would be skipped there is not zero. Its flag is then -1.
FLAGS = Tables(lambda _: np.array([TOTAL_COUNT - 2**18 - 1, 2**18, 1]))
POSITIONS_A_BYTE = PIXELS_A_BYTE // 16**2  # a shorter stream is padded with zeros


class Symbols(NamedTuple):
    """The symbols of the latent and of the hyper-latent, each (images, rows, columns, channels)."""

    main: np.ndarray
    hyper: np.ndarray


class ParserNetwork(Protocol):
    """The integer network, and its tables. Its maps are uint8, with channels last."""

    groups: tuple[int, ...]
    tables: Tables
    hyper_tables: np.ndarray
    """The table number of each channel of the hyper-latent, a row for each quality."""

    def start(self, side: np.ndarray) -> np.ndarray:
        """Returns the first state, on whole blocks of positions."""
        ...

    def run_pass(self, index: int, state: np.ndarray, *heard: np.ndarray) -> Sequence[np.ndarray]:
        """Returns the next state and the table numbers. Every pass but the first hears the latest symbols."""
        ...


class _Pass(NamedTuple):
    """One half of one group. `tables` is (images, positions, channels). The caller fills `heard` likewise."""

    channels: slice
    positions: np.ndarray
    tables: np.ndarray
    heard: np.ndarray

    def coded(self, image: int, surprising: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flat places of one image's symbols that are not skipped, and their tables."""
        wanted = self.tables[image] != SKIPPED
        wanted[surprising[self.positions]] = True
        places = np.flatnonzero(wanted)
        return places, np.minimum(self.tables[image].take(places), TABLE_COUNT - 1)


def _passes(
    parser: ParserNetwork, hyper: np.ndarray, qualities: np.ndarray, size: tuple[int, int]
) -> Iterator[_Pass]:
    rows, columns = size
    board = board_indices(rows, columns)
    state, heard, start = parser.start(side_features(hyper, qualities))[:, :rows, :columns], [], 0
    for group, width in enumerate(parser.groups):
        known = np.zeros((len(hyper), rows * columns, width), np.uint8)
        for half, positions in enumerate((board.anchors, board.others)):
            state, tables = parser.run_pass(2 * group + half, state, *heard)
            tables = tables.reshape(known.shape).take(positions, axis=1)
            yield (step := _Pass(slice(start, start + width), positions, tables, np.zeros_like(tables)))
            known[:, positions] = step.heard
            heard = [known.reshape(-1, rows, columns, width)]
        start += width


def _hyper_tables(parser: ParserNetwork, quality: int, hyper: np.ndarray) -> np.ndarray:
    return np.tile(parser.hyper_tables[quality], hyper[0, ..., 0].size)


def _fewest_bytes(rows: int, columns: int) -> int:
    return rows * columns // POSITIONS_A_BYTE


def write_streams(parser: ParserNetwork, symbols: Symbols, qualities: Sequence[int]) -> list[bytes]:
    """Codes a batch's int16 symbols. Returns a stream for each image."""
    count, rows, columns, channels = symbols.main.shape
    main, surprising = symbols.main.reshape(count, -1, channels), np.zeros((count, rows * columns), bool)
    steps = []
    for step in _passes(parser, symbols.hyper, np.array(qualities), (rows, columns)):
        values = main[:, step.positions, step.channels].copy()
        places = np.flatnonzero(values != 0)
        step.heard.put(places, loudness(values.take(places)))
        images, positions, _ = np.unravel_index(places[step.tables.take(places) == SKIPPED], values.shape)
        surprising[images, step.positions[positions]] = True
        steps.append((step, values))

    streams = []
    for image, (quality, flags) in enumerate(zip(qualities, surprising, strict=True)):
        parts = [
            (symbols.hyper[image].ravel(), _hyper_tables(parser, quality, symbols.hyper), parser.tables),
            (-flags.astype(np.int16), np.zeros(len(flags), np.uint8), FLAGS),
        ]
        for step, values in steps:
            places, tables = step.coded(image, flags)
            parts.append((values[image].take(places), tables, parser.tables))
        streams.append(write_symbols(parts).ljust(_fewest_bytes(rows, columns), b"\0"))
    return streams


def read_streams(
    parser: ParserNetwork, streams: Sequence[bytes], qualities: Sequence[int], rows: int, columns: int
) -> Symbols:
    """Decodes a stream for each image into the int16 symbols of a latent of this size."""
    count, fewest = len(streams), _fewest_bytes(rows, columns)
    readers = [SymbolReader(stream.rstrip(b"\0") if len(stream) == fewest else stream) for stream in streams]
    blocks = math.ceil(rows / HYPER_STRIDE), math.ceil(columns / HYPER_STRIDE)
    hyper = np.empty((count, *blocks, parser.hyper_tables.shape[1]), np.int16)
    main, surprising = np.empty((count, rows * columns, sum(parser.groups)), np.int16), []
    for image, (reader, quality) in enumerate(zip(readers, qualities, strict=True)):
        hyper[image] = reader.read(_hyper_tables(parser, quality, hyper), parser.tables).reshape(
            hyper.shape[1:]
        )
        surprising.append(reader.read(np.zeros(rows * columns, np.uint8), FLAGS) != 0)

    for step in _passes(parser, hyper, np.array(qualities), (rows, columns)):
        values = np.zeros(step.tables.shape, np.int16)
        for image, reader in enumerate(readers):
            places, tables = step.coded(image, surprising[image])
            found = reader.read(tables, parser.tables)
            values[image].ravel()[places] = found
            step.heard[image].ravel()[places] = loudness(found)
        main[:, step.positions, step.channels] = values
    if not all(reader.finished for reader in readers):
        raise ClipcodecError(WRONG_SYMBOLS)
    return Symbols(main.reshape(count, rows, columns, -1), hyper)
