"""The speed, memory and size that the default model is held to, in one table."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import torch
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...checkpoints import FOLDER
from ...codec import Codec
from ...codec.images.reading import read_image
from ..text_tables import markdown
from .contestants import decoding, encoding, nearest_qualities, ours, pillow, png
from .inputs import CELL, SMALL, Bench, Size
from .race import Runner, Work, laps_of

# Each size, and how many pictures of it.
SIZES = [(SMALL, 20), (CELL, 8), ((1920, 1080), 2), ((6000, 4000), 1)]
FILES_ON_A_GPU = 2048

Row = tuple[str, str, str]


def benchmark_headlines(bench: Bench) -> Iterator[str]:
    """Yields the table: what is measured, the result and the target."""
    avif = nearest_qualities(bench, bench.pictures(CELL, 4))["avif"]
    pictures = {size: bench.pictures(size, count) for size, count in SIZES}
    medium, largest = pictures[SIZES[1][0]], SIZES[-1][0]
    rows = [row for size, paths in pictures.items() for row in _warm(bench, size, paths, avif)]
    rows += [_cold(bench, medium[0]), _install_size(), _beside_a_busy_process(bench, medium)]
    rows += [_peak_memory(bench, largest, pictures[largest][0]), _on_a_gpu(bench, pictures[SIZES[0][0]])]
    yield markdown([dict(zip(("", "result", "target"), row, strict=True)) for row in rows])


def _name(size: Size) -> str:
    return "×".join(map(str, size))


def _files(bench: Bench, suffix: str, count: int) -> list[Path]:
    return [bench.scratch / f"{index}.{suffix}" for index in range(count)]


def _warm(bench: Bench, size: Size, pictures: Sequence[Path], avif_quality: int) -> Iterator[Row]:
    clc, avif, pngs = (_files(bench, suffix, len(pictures)) for suffix in ("clc", "avif", "png"))
    encoding(png, pictures, pngs)()
    runners: dict[str, Runner] = {
        "AVIF": partial(encoding, partial(pillow, "avif", avif_quality), pictures, avif),
        "encode": partial(encoding, partial(ours, bench), pictures, clc),
        "decode": partial(decoding, partial(ours, bench), clc),
        "fast": partial(decoding, partial(ours, bench, fast=True), clc),
        "PNG": partial(decoding, png, pngs),
    }
    ms = {name: 1000 * lap.seconds / len(pictures) for name, lap in laps_of(runners).items()}
    for way in ("encode", "decode"):
        result = f"{ms['AVIF'] / ms[way]:.1f}× as fast: {ms[way]:,.1f} ms to {ms['AVIF']:,.1f}"
        yield f"{_name(size)}, {way} against AVIF's encode", result, "1×" if size == SMALL else "2×"
    result = f"{ms['fast'] / ms['PNG']:.1f}× its time: {ms['fast']:,.1f} ms to {ms['PNG']:,.1f}"
    yield f"{_name(size)}, fast decode against PNG's", result, "2.5×"


def _commands(bench: Bench, picture: Path) -> dict[str, Runner]:
    file = bench.scratch / "one.clc"
    return {
        "compress": bench.compress_command(picture, file),
        "decompress": bench.decompress_command(file, file.with_suffix(".png")),
    }


def _cold(bench: Bench, picture: Path) -> Row:
    laps = laps_of(_commands(bench, picture) | {"torch": ["-c", "import torch"]})
    lap, share = laps["decompress"], laps["decompress"].seconds / laps["torch"].seconds
    result = f"{share:.2f} of its time: {lap.seconds:.2f} s, {lap.mebibytes:.0f} MiB"
    return "Cold `decompress`, against `import torch`", result, "0.5, 200 MiB"


def _peak_memory(bench: Bench, size: Size, picture: Path) -> Row:
    result = " and ".join(f"{lap.mebibytes:,.0f}" for lap in laps_of(_commands(bench, picture), 1).values())
    return f"{_name(size)}, memory of `compress` and `decompress`", f"{result} MiB", "1,024 MiB"


def _install_size() -> Row:
    """The files of clipcodec and of all that it needs without extras, as they are installed here."""
    sizes, waiting = {}, ["clipcodec"]
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in sizes:
            installed = distribution(name)
            files = (Path(file.locate()) for file in installed.files or ())
            sizes[name] = sum(file.stat().st_size for file in files if file.exists())
            needs = map(Requirement, installed.requires or ())
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    # An editable install lists none of its own files, of which the weights are nearly all.
    sizes[canonicalize_name("clipcodec")] = sum(file.stat().st_size for file in FOLDER.rglob("*"))
    return "Base install, without Python and pip", f"{sum(sizes.values()) / 1e6:.0f} MB", "400 MB"


@contextmanager
def _one_core_busy() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def _beside_a_busy_process(bench: Bench, pictures: Sequence[Path]) -> Row:
    files = _files(bench, "clc", len(pictures))
    runners: dict[str, Runner] = {
        "encode": partial(encoding, partial(ours, bench), pictures, files),
        "decode": partial(decoding, partial(ours, bench), files),
    }
    alone = laps_of(runners)
    with _one_core_busy():
        beside = laps_of(runners)
    result = " and ".join(f"{beside[way].seconds / alone[way].seconds:.1f}×" for way in runners)
    return "Encode and decode beside one busy process", f"{result} as long", "2.5×"


def _on_a_gpu(bench: Bench, pictures: Sequence[Path]) -> Row:
    result = "not measured: no GPU"
    if torch.cuda.is_available():
        (lap,) = laps_of({"": partial(_to_tensors, bench, pictures)}).values()
        result = f"{FILES_ON_A_GPU / lap.seconds:,.0f} a second"
    return f"{_name(SMALL)} files to tensors on a GPU, in batches", result, "3,000 on an H100"


def _to_tensors(bench: Bench, pictures: Sequence[Path]) -> Work:
    codec = Codec.load(bench.model, "cuda", bench.precision, threads=bench.threads)
    files = codec.compress_batch(map(read_image, pictures), bench.quality)
    files = [files[index % len(files)] for index in range(FILES_ON_A_GPU)]
    return lambda: codec.decompress_to_tensors(files)[-1].cpu()
