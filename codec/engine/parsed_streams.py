"""Latents to streams of format 3 and back. The parser always runs on ONNX Runtime, whatever runs the rest."""

from collections.abc import Sequence

import numpy as np

from ..bitstream.entropy_coding import Tables, as_int16
from ..bitstream.parsed_symbols import Symbols, read_streams, write_streams
from ..bitstream.parser_layout import HYPER_STRIDE, TABLE_COUNT
from ..bitstream.tables import TOTAL_COUNT
from .model_file import HYPER_TABLES, TABLES, ModelFile
from .runtime import Maps, Runtime
from .sessions import Sessions, scaled
from .spreading import spread

POSITIONS_AT_ONCE = 3000  # a GPU's batch is parsed in parts of this size, which stay in a CPU's cache


class OnnxParser:
    """An exported model's `ParserNetwork`."""

    def __init__(self, model: ModelFile, sessions: Sessions) -> None:
        assert model.parser is not None
        counts, hyper_tables = (model.tensors.get(name, np.empty(())) for name in (TABLES, HYPER_TABLES))
        is_sound = (
            (counts.dtype, counts.ndim, counts.shape[:1]) == (np.int32, 2, (TABLE_COUNT,))
            and (counts.sum(1) == TOTAL_COUNT).all()
            and counts.min() >= 0
            and (counts[:, :2] > 0).all()
            and (hyper_tables.dtype, hyper_tables.shape) == (np.uint8, (101, model.config.hyper_channels))
            and hyper_tables.max(initial=0) < TABLE_COUNT
            and sum(model.parser.groups) == model.config.latent_channels
        )
        if not is_sound:
            raise model.damaged
        self.groups, self.tables, self.hyper_tables = (
            model.parser.groups,
            Tables(lambda table: counts[table][counts[table] > 0]),
            hyper_tables,
        )
        self.sessions, self._run, self._width = sessions, sessions.run, model.parser.width

    def start(self, side: np.ndarray) -> np.ndarray:
        return self._run("parser start", [side], scaled(side, HYPER_STRIDE, self._width))[0]

    def run_pass(self, index: int, state: np.ndarray, *heard: np.ndarray) -> list[np.ndarray]:
        tables_shape = scaled(state, 1, self.groups[index // 2])
        return self._run(f"parser pass {index}", [state, *heard], state.shape, tables_shape)


class ParsedStreams:
    """Writes and reads one tile of a batch, with a stream for each image."""

    def __init__(self, runtime: Runtime, parser: OnnxParser) -> None:
        self._runtime, self._parser = runtime, parser

    def write(self, latent: Maps, qualities: Sequence[int]) -> list[bytes]:
        symbols = Symbols(*map(as_int16, self._runtime.round(latent, qualities)))
        return write_streams(self._parser, symbols, qualities)

    def read(self, streams: Sequence[bytes], qualities: Sequence[int], rows: int, columns: int) -> Maps:
        def parse(some: slice) -> Symbols:
            return read_streams(self._parser, streams[some], qualities[some], rows, columns)

        count = max(1, POSITIONS_AT_ONCE // (rows * columns))
        slices = [slice(start, start + count) for start in range(0, len(streams), count)]
        parts = spread(parse, slices, self._parser.sessions.threads)
        return self._runtime.reconstruct(Symbols(*map(np.concatenate, zip(*parts, strict=True))), qualities)
