"""What runs a network's parts: ONNX Runtime or torch."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np

from ..bitstream.parsed_symbols import Symbols

# Channels-last maps of a batch: NumPy's arrays or torch's tensors, as the runtime has it.
Maps = Any
# The usual picture, the quick one, or the second of a model that has two.
Decoding = Literal["full", "light", "people"]


class Runtime(Protocol):
    """Each method takes a batch of one size, with a quality for each image."""

    description: str
    """Names all that its pictures depend on, beside the model."""
    on_cpu: bool
    piece_side: int
    margin: int
    """The transforms run on pieces of at most so many latent positions a side, each with this margin."""

    @property
    def threads(self) -> int:
        """How many pieces or tiles it can work on at once."""
        ...

    def empty(self, shape: tuple[int, ...], dtype: Literal["uint8", "float32"]) -> Maps:
        """Returns maps to be filled."""
        ...

    def analyse(self, pixels: np.ndarray, qualities: Sequence[int]) -> Maps:
        """Turns uint8 pixels into their latent."""
        ...

    def round(self, latent: Maps, qualities: Sequence[int]) -> Symbols:
        """Turns a latent into its symbols, which are still floats."""
        ...

    def reconstruct(self, symbols: Symbols, qualities: Sequence[int]) -> Maps:
        """Turns symbols into the latent that they stand for."""
        ...

    def synthesise(self, latent: Maps, qualities: Sequence[int], decoding: Decoding) -> Maps:
        """Turns a latent into uint8 pixels. A model that lacks the decoding gives its usual picture."""
        ...


def as_array(maps: Maps) -> np.ndarray:
    """Returns either runtime's maps in NumPy."""
    return maps if isinstance(maps, np.ndarray) else maps.cpu().numpy()
