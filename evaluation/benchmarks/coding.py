"""Warm encode and decode times, beside AVIF's in the same run."""

import io
import statistics

from PIL import Image

from ...codec import Codec
from ..codecs import PILLOW_CODECS
from ..datasets import Dataset
from .timing import warm_seconds


def benchmark_coding(codec: Codec, dataset: Dataset, quality: int | None) -> str:
    """A table of median times, from a Pillow image to bytes and back."""
    timings = [_time_image(codec, dataset.image(sample), quality) for sample in dataset.samples]
    medians = {name: statistics.median(timing[name] for timing in timings) for name in timings[0]}
    lines = [
        f"{name:<17}{1000 * seconds:8.1f} ms{seconds / medians['AVIF encode']:7.2f} of AVIF's encode"
        for name, seconds in medians.items()
    ]
    return "\n".join([f"median of {len(timings)} images, AVIF at the same size", *lines])


def _time_image(codec: Codec, image: Image.Image, quality: int | None) -> dict[str, float]:
    avif, ours = PILLOW_CODECS["avif"], codec.compress(image, quality)
    # AVIF takes longer for larger files, so it is timed at the quality whose payload is nearest our file.
    level = min(
        avif.qualities, key=lambda level: abs(avif.payload_bytes(avif.encode(image, level)) - len(ours))
    )
    theirs = avif.encode(image, level)
    return warm_seconds(
        {
            "clipcodec encode": lambda: codec.compress(image, quality),
            "clipcodec decode": lambda: codec.decompress(ours),
            "AVIF encode": lambda: avif.encode(image, level),
            "AVIF decode": lambda: Image.open(io.BytesIO(theirs)).load(),
        }
    )
