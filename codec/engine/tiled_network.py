"""A network at work on batches of one size, a tile at a time, so that memory hardly grows with the image."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..networks.config import STRIDE, NetworkConfig
from .runtime import Decoding, Maps, Runtime
from .spreading import spread
from .tiles import Area, even_parts, tiles


class Streams(Protocol):
    """Writes and reads one tile of a batch, with a stream for each image."""

    def write(self, latent: Maps, qualities: Sequence[int]) -> list[bytes]: ...

    def read(self, streams: Sequence[bytes], qualities: Sequence[int], rows: int, columns: int) -> Maps: ...


class TiledNetwork:
    """Runs a network for coding. The transforms see past a piece's edge, so they leave no seams.

    Pixels are uint8, shaped (images, height, width, 3). A latent is float32, shaped (images, rows, columns,
    channels). `qualities` has one for each image.
    """

    def __init__(self, config: NetworkConfig, runtime: Runtime, streams: Streams) -> None:
        self._config, self.runtime, self._streams = config, runtime, streams

    def analyse(self, pixels: np.ndarray, qualities: Sequence[int]) -> Maps:
        """Turns pixels into their latent."""
        latent = self._empty_latent(*pixels.shape[:3])
        below, beside = (STRIDE * latent.shape[axis] - pixels.shape[axis] for axis in (1, 2))
        if below or beside:
            pixels = np.pad(pixels, ((0, 0), (0, below), (0, beside), (0, 0)), "edge")

        def fill(piece: Area) -> None:
            wider, inner = piece.widened(self.runtime.margin)
            piece.of(latent)[:] = inner.of(self.runtime.analyse(wider.of(pixels, STRIDE), qualities))

        spread(fill, self._pieces(latent), self.runtime.threads)
        return latent

    def write(self, latent: Maps, qualities: Sequence[int]) -> list[Sequence[bytes]]:
        """Rounds and codes a latent. Returns each image's streams, one for each tile."""
        parts = [tile.of(latent) for tile in tiles(latent)]
        by_tile = spread(lambda part: self._streams.write(part, qualities), parts, self.runtime.threads)
        return list(zip(*by_tile, strict=True))

    def read(
        self, streams: Sequence[Sequence[bytes]], qualities: Sequence[int], height: int, width: int
    ) -> Maps:
        """Decodes each image's streams into the latent of images of this size."""
        latent = self._empty_latent(len(streams), height, width)
        parts = [tile.of(latent) for tile in tiles(latent)] if len(streams[0]) > 1 else [latent]

        def fill(tile: int) -> None:
            part = parts[tile]
            part[:] = self._streams.read([image[tile] for image in streams], qualities, *part.shape[1:3])

        spread(fill, range(len(parts)), self.runtime.threads)
        return latent

    def synthesise(self, latent: Maps, qualities: Sequence[int], decoding: Decoding) -> Maps:
        """Turns a latent into pixels, which are still padded to whole latent positions."""
        count, rows, columns, _ = latent.shape
        pixels = self.runtime.empty((count, STRIDE * rows, STRIDE * columns, 3), "uint8")

        def fill(piece: Area) -> None:
            wider, inner = piece.widened(self.runtime.margin)
            drawn = self.runtime.synthesise(wider.of(latent), qualities, decoding)
            piece.of(pixels, STRIDE)[:] = inner.of(drawn, STRIDE)

        spread(fill, self._pieces(latent), self.runtime.threads)
        return pixels

    def _pieces(self, latent: Maps) -> list[Area]:
        return even_parts(latent, lambda length: math.ceil(length / self.runtime.piece_side))

    def _empty_latent(self, count: int, height: int, width: int) -> Maps:
        multiple = self._config.multiple
        rows, columns = (math.ceil(side / multiple) * multiple // STRIDE for side in (height, width))
        return self.runtime.empty((count, rows, columns, self._config.latent_channels), "float32")
