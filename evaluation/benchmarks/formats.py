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
from ..codecs import PILLOW_CODECS, PillowCodec, zoo
from .bench import Bench
from .timing import Work

PEERS = ("avif", "webp", "jpeg")


class Format(NamedTuple):
    encode: Callable[[Image.Image], bytes]
    decode: Callable[[bytes], object]


Loader = Callable[[], Format]


def ours(bench: Bench) -> Format:
    codec = bench.codec()
    return Format(partial(codec.compress, quality=bench.quality), codec.decompress)


def peer(name: str) -> PillowCodec:
    """A sweep's codec at its fastest: AVIF gets every core, and tiles to share among them."""
    codec = PILLOW_CODECS[name]
    options = {key: value for key, value in codec.options.items() if key not in ("max_threads", "autotiling")}
    return replace(codec, options=options)


def pillow(name: str, quality: int) -> Format:
    return Format(
        partial(peer(name).encode, quality=quality), lambda data: Image.open(io.BytesIO(data)).load()
    )


def architecture(name: str) -> Format:
    network = zoo.untrained(name)
    return Format(
        lambda image: pickle.dumps(zoo.encode(network, image)),
        lambda data: zoo.decode(network, pickle.loads(data)),
    )


def nearest_qualities(bench: Bench, pictures: Sequence[Path]) -> dict[str, int]:
    """Larger files take longer, so Pillow's codecs are timed where their payloads are nearest ours."""
    images = [read_image(path) for path in pictures]
    size = sum(map(len, bench.codec().compress_batch(images, bench.quality)))

    def gap(name: str, quality: int) -> int:
        codec = peer(name)
        return abs(sum(codec.payload_bytes(codec.encode(image, quality)) for image in images) - size)

    return {name: min(peer(name).qualities, key=partial(gap, name)) for name in PEERS}


def encoding(load: Loader, sources: Sequence[Path], targets: Sequence[Path]) -> Work:
    encode, images = load().encode, [read_image(path) for path in sources]
    return lambda: [path.write_bytes(encode(image)) for image, path in zip(images, targets, strict=True)]


def decoding(load: Loader, sources: Sequence[Path]) -> Work:
    decode = load().decode
    return lambda: [decode(path.read_bytes()) for path in sources]
