"""Our codec and its peers, each as an encoder and a decoder that can be sent to another process."""

import io
import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ...codec.images.reading import read_image
from ..codecs import PILLOW_CODECS, PillowCodec, compressai_zoo
from .inputs import Bench
from .race import Work

PEERS = ("avif", "webp", "jpeg")


class Format(NamedTuple):
    """A codec's two directions, ready to be timed."""

    encode: Callable[[Image.Image], bytes]
    decode: Callable[[bytes], object]


Loader = Callable[[], Format]


def ours(bench: Bench, fast: bool = False) -> Format:
    """Loads the model that the benchmark was given."""
    codec = bench.codec()
    return Format(partial(codec.compress, quality=bench.quality), partial(codec.decompress, fast=fast))


def peer(name: str) -> PillowCodec:
    """Returns a sweep's codec at its fastest: AVIF gets every core, and tiles to share among them."""
    codec = PILLOW_CODECS[name]
    options = {key: value for key, value in codec.options.items() if key not in ("max_threads", "autotiling")}
    return replace(codec, options=options)


def pillow(name: str, quality: int) -> Format:
    """Returns one of Pillow's codecs at this quality."""
    return Format(partial(peer(name).encode, quality=quality), _opened)


def png() -> Format:
    """Returns Pillow's PNG, with its default settings."""

    def encode(image: Image.Image) -> bytes:
        image.save(file := io.BytesIO(), "png")
        return file.getvalue()

    return Format(encode, _opened)


def _opened(data: bytes) -> object:
    return Image.open(io.BytesIO(data)).load()


def architecture(name: str) -> Format:
    """Builds one of CompressAI's networks, untrained."""
    network = compressai_zoo.untrained(name)
    return Format(
        lambda image: pickle.dumps(compressai_zoo.encode(network, image)),
        lambda data: compressai_zoo.decode(network, pickle.loads(data)),
    )


def nearest_qualities(bench: Bench, pictures: Sequence[Path]) -> dict[str, int]:
    """Finds the quality at which each peer's payloads are nearest ours, since larger files take longer."""
    images = [read_image(path) for path in pictures]
    size = sum(map(len, bench.codec().compress_batch(images, bench.quality)))

    def gap(name: str, quality: int) -> int:
        codec = peer(name)
        return abs(sum(codec.payload_bytes(codec.encode(image, quality)) for image in images) - size)

    return {name: min(peer(name).qualities, key=partial(gap, name)) for name in PEERS}


def encoding(load: Loader, sources: Sequence[Path], targets: Sequence[Path]) -> Work:
    """Reads the images, and returns the work of encoding them to files."""
    encode, images = load().encode, [read_image(path) for path in sources]
    return lambda: [path.write_bytes(encode(image)) for image, path in zip(images, targets, strict=True)]


def decoding(load: Loader, sources: Sequence[Path]) -> Work:
    """Returns the work of reading and decoding the files."""
    decode = load().decode
    return lambda: [decode(path.read_bytes()) for path in sources]
