"""An exported model's graphs as a runtime, on the CPU."""

from collections.abc import Sequence

import numpy as np

from ..bitstream.board_indices import board_indices
from ..bitstream.parsed_symbols import Symbols
from ..networks.config import HYPER_STRIDE, STRIDE
from .model_file import ModelFile
from .runtime import Decoding
from .sessions import Sessions, scaled

# Above this quality, the steps are so fine that bytes would go to coding the 8-bit analysis's errors.
HIGHEST_FOR_8_BITS = 60


def _vector(qualities: Sequence[int]) -> np.ndarray:
    return np.array(qualities, np.float32)


class OnnxRuntime:
    """A `Runtime` whose maps are NumPy's arrays. The transforms' blocks run in 8 bits."""

    description, on_cpu = "ONNX Runtime", True
    # Such a piece stays in the cache. What lies past the margin matters less than rounding to 8 bits does.
    piece_side, margin = 48, 2

    def __init__(self, model: ModelFile, sessions: Sessions) -> None:
        self._graphs, self._config = model.graphs, model.config
        self._sessions, self._run = sessions, sessions.run

    @property
    def threads(self) -> int:
        return self._sessions.threads

    def empty(self, shape: tuple[int, ...], dtype: str) -> np.ndarray:
        return np.empty(shape, dtype)

    def analyse(self, pixels: np.ndarray, qualities: Sequence[int]) -> np.ndarray:
        in_8_bits = max(qualities) <= HIGHEST_FOR_8_BITS and "analysis" in self._graphs
        graph = "analysis" if in_8_bits else "float analysis"
        shape = scaled(pixels, 1 / STRIDE, self._config.latent_channels)
        return self._run(graph, [pixels, _vector(qualities)], shape)[0]

    def round(self, latent: np.ndarray, qualities: Sequence[int]) -> Symbols:
        inputs = [latent, _vector(qualities), *board_indices(*latent.shape[1:3])]
        hyper_shape = scaled(latent, 1 / HYPER_STRIDE, self._config.hyper_channels)
        return Symbols(*self._run("rounding", inputs, latent.shape, hyper_shape))

    def reconstruct(self, symbols: Symbols, qualities: Sequence[int]) -> np.ndarray:
        inputs = [*symbols, _vector(qualities), *board_indices(*symbols.main.shape[1:3])]
        return self._run("reconstruction", inputs, symbols.main.shape)[0]

    def synthesise(self, latent: np.ndarray, qualities: Sequence[int], decoding: Decoding) -> np.ndarray:
        graph = f"{decoding} synthesis" if f"{decoding} synthesis" in self._graphs else "full synthesis"
        return self._run(graph, [latent, _vector(qualities)], scaled(latent, STRIDE, 3))[0]
