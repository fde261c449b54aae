"""Encoding and decoding at four sizes, warm through the API and cold through the commands."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ..codecs import compressai_zoo
from .contestants import Loader, architecture, decoding, encoding, nearest_qualities, ours, peer, pillow
from .inputs import CELL, SMALL, Bench, Size
from .race import Runner, race

AVIF_PROGRAM = "import sys, PIL.Image as I; I.open(sys.argv[1]).save(sys.argv[2], **{})"


class Heat(NamedTuple):
    """A size to race at, and CompressAI's networks that are quick enough to take part."""

    size: Size
    images: int
    repeats: int
    architectures: tuple[str, ...]


HEATS = [
    Heat(SMALL, 10, 3, ("mbt2018-mean", "elic")),
    Heat(CELL, 3, 3, ("mbt2018-mean", "elic")),
    Heat((1920, 1080), 1, 3, ("mbt2018-mean",)),
    Heat((6000, 4000), 1, 1, ()),
]


def benchmark_coding(bench: Bench) -> Iterator[str]:
    """Yields two tables for each size: the API, and the commands."""
    qualities = nearest_qualities(bench, bench.pictures(CELL, 4))
    avif_program = AVIF_PROGRAM.format(peer("avif").options | {"quality": qualities["avif"]})
    if not compressai_zoo.is_installed():
        yield "CompressAI is left out: install the `zoo` extra to time it.\n"
    for heat in HEATS:
        pictures, name = bench.pictures(heat.size, heat.images), "×".join(map(str, heat.size))
        loaders: dict[str, Loader] = {key: partial(pillow, key, level) for key, level in qualities.items()}
        loaders["clipcodec"] = partial(ours, bench)
        if compressai_zoo.is_installed():
            for key in heat.architectures:
                loaders[f"{key}, untrained"] = partial(architecture, key)
        runners: dict[str, Runner] = {}
        for key, load in loaders.items():
            files = [bench.scratch / f"{key} {index}" for index in range(heat.images)]
            runners[f"encode, {key}"] = partial(encoding, load, pictures, files)
            runners[f"decode, {key}"] = partial(decoding, load, files)
        yield race(f"{heat.images} of {name}, through the API", runners, heat.repeats)

        file = bench.scratch / "one.clc"
        commands = {
            "import torch": ["-c", "import torch"],
            "compress": bench.compress_command(pictures[0], file),
            "decompress": bench.decompress_command(file, file.with_suffix(".png")),
            "info": bench.command("info", file, device=False),
            "--help": bench.command("--help", device=False),
            "Pillow to AVIF": ["-c", avif_program, pictures[0], f"{file}.avif"],
        }
        yield race(f"1 of {name}, as cold commands", commands, heat.repeats)
