"""The room that a set's files take on a disk, now and once they are compressed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...codec.bitstream.alpha import write_alpha
from ...codec.images.exact import exact_file
from ...codec.images.reading import naming, read_raster
from ...common.disk_blocks import on_disk


class Lossless(NamedTuple):
    """The bytes of an image that no quality shrinks: its transparency, or all of it if it is data."""

    alpha: int = 0
    whole: int = 0


def lossless_part(path: Path) -> Lossless:
    """Measures what `compress` would store without loss, of one image file."""
    with naming(path):
        raster = read_raster(path.read_bytes())
    if raster.is_data:
        return Lossless(whole=len(exact_file(raster.image)))
    alpha = raster.alpha()
    return Lossless(alpha=len(write_alpha(np.asarray(alpha))) if alpha else 0)


def compressed_on_disk(coded: Sequence[int], parts: Sequence[Lossless]) -> int:
    """Returns the bytes that a compressed set takes. `coded` are the sizes of its lossy pictures."""
    return on_disk(part.whole or size + part.alpha for size, part in zip(coded, parts, strict=True))
