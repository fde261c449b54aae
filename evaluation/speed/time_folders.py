"""Many small files: converting a folder, and reading one through a `DataLoader`."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from joblib import cpu_count
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms.v2.functional import pil_to_tensor

from ...codec.images.reading import read_image
from ...codec.pillow_plugin import decode_fast, is_clc
from .contestants import decoding, encoding, nearest_qualities, ours, pillow, png
from .inputs import SMALL, Bench
from .race import Runner, Work, race

FILES = 500


def benchmark_folders(bench: Bench) -> Iterator[str]:
    """Yields tables for compressing, decompressing and loading."""
    pictures = bench.pictures(SMALL, FILES)
    files: dict[str, list[Path]] = {}
    for suffix in ("clc", "avif", "jpeg", "png"):
        folder = bench.scratch / suffix / "class"
        folder.mkdir(parents=True)
        files[suffix] = [folder / f"{path.stem}.{suffix}" for path in pictures]
    qualities = nearest_qualities(bench, pictures[:10])
    peers = {name: partial(pillow, name, qualities[name]) for name in ("avif", "jpeg")}
    title, written = f"{FILES} files of {SMALL[0]}×{SMALL[1]}", bench.scratch / "written"

    runners: dict[str, Runner] = {
        "one by one": partial(encoding, partial(ours, bench), pictures, files["clc"]),
        "compress_batch": partial(_compressing_together, bench, pictures, files["clc"]),
        "the command, cold": bench.compress_command(pictures[0].parent, written),
    }
    runners |= {name: partial(encoding, load, pictures, files[name]) for name, load in peers.items()}
    yield race(f"Compressing {title}", runners, repeats=1, warm=False)

    runners = {
        "one by one": partial(decoding, partial(ours, bench), files["clc"]),
        "decompress_batch": partial(_decompressing_together, bench, files["clc"]),
        "decompress_batch, fast": partial(_decompressing_together, bench, files["clc"], fast=True),
        "the command, cold, to PNG": bench.decompress_command(written, written),
    }
    runners |= {name: partial(decoding, load, files[name]) for name, load in peers.items()}
    yield race(f"Decompressing {title}", runners, repeats=1, warm=False)

    encoding(png, pictures, files["png"])()
    runners = {suffix: partial(_loading, bench.scratch / suffix) for suffix in files}
    runners["clc, fast"] = partial(_loading, bench.scratch / "clc", fast=True)
    title = f"A DataLoader's epoch over {title}, with a worker a core"
    yield race(title, runners, repeats=3, images_a_core=FILES / cpu_count())


def _compressing_together(bench: Bench, sources: Sequence[Path], targets: Sequence[Path]) -> Work:
    codec, images = bench.codec(), [read_image(path) for path in sources]
    return lambda: list(map(Path.write_bytes, targets, codec.compress_batch(images, bench.quality)))


def _decompressing_together(bench: Bench, sources: Sequence[Path], fast: bool = False) -> Work:
    codec = bench.codec()
    return lambda: codec.decompress_batch(map(Path.read_bytes, sources), fast=fast)


def _loading(folder: Path, fast: bool = False) -> Work:
    decode_fast(fast)
    dataset = ImageFolder(
        folder, pil_to_tensor, is_valid_file=is_clc if folder.name == "clc" else os.path.isfile
    )
    loader = DataLoader(
        dataset, 25, num_workers=cpu_count(), multiprocessing_context="fork", persistent_workers=True
    )
    return lambda: sum(len(images) for images, _ in loader)
