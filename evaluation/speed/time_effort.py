"""The slower ways to encode, beside the plain one."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ...codec.images.reading import read_image
from .inputs import CELL, SMALL, Bench
from .race import Runner, Work, race

SIZES, EFFORT, BPP = (SMALL, CELL), 8, 0.25


def benchmark_effort(bench: Bench) -> Iterator[str]:
    """Yields a table for each size."""
    for size in SIZES:
        (picture,) = bench.pictures(size, 1)
        command = bench.compress_command(picture, bench.scratch / "one.clc")
        runners: dict[str, Runner] = {
            "plain": partial(_encoding, bench, picture, quality=bench.quality),
            f"bpp {BPP}": partial(_encoding, bench, picture, bpp=BPP),
            f"effort {EFFORT}": partial(_encoding, bench, picture, quality=bench.quality, effort=EFFORT),
            "the same, as a cold command": [*command, "--effort", EFFORT],
        }
        yield race(f"Encoding {size[0]}×{size[1]}", runners, repeats=1)


def _encoding(
    bench: Bench, picture: Path, quality: int | None = None, bpp: float | None = None, effort: int = 0
) -> Work:
    return partial(bench.codec().compress, read_image(picture), quality, bpp=bpp, effort=effort)
