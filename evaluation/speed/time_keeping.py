"""What it takes to keep a model's answers, for our codec and for AVIF under the same search."""

import io
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from ...codec.encoder.keeping import Decode, smallest_keeping
from ...codec.encoder.kept_files import with_effort
from ...codec.encoder.settings import Settings
from ...codec.images.reading import read_image
from ..codecs import PILLOW_CODECS
from ..keeping import Keep
from ..text_tables import markdown
from .inputs import CELL, SMALL, Bench

# A size, how many pictures, the judge to keep, and a second one that nothing is promised for.
TRIALS = [
    (SMALL, 200, "resnet50.a1_in1k", ("convnext_tiny.fb_in1k", 0)),
    (CELL, 20, "facebook/detr-resnet-50", "dinov2-voc"),
]
AVIF = PILLOW_CODECS["avif"]
Encode = Callable[[list[Image.Image], int], list[bytes]]


def benchmark_keeping(bench: Bench) -> Iterator[str]:
    """Yields a table a judge. AVIF's size is its payload, and a picture that is left as it was is a JPEG."""
    codec = bench.codec()
    for size, count, *judges in TRIALS:
        paths = bench.pictures(size, min(count, len(bench.photos.samples)))
        keep, second = (Keep(judge, device=bench.device, precision=bench.precision) for judge in judges)
        chosen = with_effort(Settings(keep=keep), size[0] * size[1])
        ours = partial(codec.compress_batch, effort=chosen.effort, through=chosen.through)
        codecs: dict[str, tuple[Encode, list[Decode], Callable[[bytes], int]]] = {
            "clipcodec": (ours, codec.decodings, len),
            "AVIF": (_to_avif, [_from_avif], AVIF.payload_bytes),
        }
        rows = [{"": name} | _row(paths, keep, second, *ways) for name, ways in codecs.items()]
        yield f"Keeping {judges[0]} on {len(paths)} pictures of {size[0]}×{size[1]}\n\n{markdown(rows)}"


def _to_avif(images: list[Image.Image], quality: int) -> list[bytes]:
    return [AVIF.encode(image, quality) for image in images]


def _from_avif(files: list[bytes]) -> list[Image.Image]:
    return [Image.open(io.BytesIO(file)).convert("RGB") for file in files]


def _row(
    paths: Sequence[Path], keep: Keep, second: Keep, encode: Encode, decodings: list[Decode], size: Any
) -> dict[str, str]:
    images, tries = list(map(read_image, paths)), []

    def encoded(indices: list[int], quality: int) -> list[bytes]:
        return encode([images[index] for index in indices], quality)

    def counted(decode: Decode, files: list[bytes]) -> list[Image.Image]:
        tries.extend(files)
        return decode(files)

    began = time.perf_counter()
    files = smallest_keeping(keep, images, encoded, [partial(counted, decode) for decode in decodings])
    seconds, pairs = time.perf_counter() - began, list(zip(images, files, strict=True))
    sizes = sorted(
        size(file) if file else path.stat().st_size for path, file in zip(paths, files, strict=True)
    )
    kept = [size(file) for file in files if file]
    decoded = [decodings[0]([file])[0] if file else image for image, file in pairs]
    agreeing = sum(map(second.keeps, second.answers(decoded), second.answers(images)))
    return {
        "mean bytes": f"{sum(sizes) / len(images):,.0f}",
        "median": f"{sizes[len(sizes) // 2]:,}",
        "left as they were": str(files.count(None)),
        "mean of the others": f"{sum(kept) / max(1, len(kept)):,.0f}",
        "decodings": f"{len(tries) / len(images):.1f}",
        "seconds": f"{seconds / len(images):.2f}",
        "a second model agrees": f"{agreeing / len(images):.0%}",
    }
