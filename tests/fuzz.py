"""Feeds the decoder damaged files whose checksums are repaired: `python tests/fuzz.py MINUTES`.

It fails on any error but ours, and on a file that takes longer than its claimed size allows.
"""

import math
import random
import resource
import sys
import time
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

from clipcodec.codec import ClipcodecError, Codec
from clipcodec.codec.bitstream.container import TILE_SIDE, unpack
from PIL import Image

SPARE_MEMORY = 2**31
SECONDS, SECONDS_A_MEGAPIXEL = 3, 1


def damaged(data, chance):
    body = bytearray(data[:-4])
    for _ in range(chance.randint(1, 4)):
        place = chance.randrange(min(chance.choice([20, len(body)]), len(body)) + 1)
        removed, added = chance.choice([(1, 1), (1, 1), (1, 0), (0, 1), (len(body), 0), (8, 8)])
        body[place : place + removed] = chance.randbytes(added)
    return bytes(body) + zlib.crc32(body).to_bytes(4, "little")


def fuzz(minutes):
    codec, golden = Codec.load(device="cpu"), Path(__file__).with_name("golden")
    photo = Image.open(golden / "mse.png")
    (translucent := photo.copy()).putalpha(photo.convert("L"))
    images = [photo, photo.resize((1, 1)), photo.resize((TILE_SIDE + 5, 9)), translucent]
    seeds = [codec.compress(image, quality, exact=False) for image in images for quality in (0, 100)]
    seeds += [codec.compress(photo.convert(mode), exact=True) for mode in ("1", "P", "F", "I")]
    seeds += [codec.compress(photo, 0, short_side=20, drop_in=drop_in) for drop_in in (False, True)]
    seeds += Codec.load("clipsim-3", "cpu").compress_batch(images, exact=False)
    seeds += [path.read_bytes() for path in sorted(golden.glob("*.clc"))]
    codec.decompress_batch(seeds)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_MEMORY,) * 2)
    chance, outcomes, end = random.Random(0), Counter(), time.monotonic() + 60 * minutes
    while (began := time.monotonic()) < end:
        data, megapixels = damaged(chance.choice(seeds), chance), 0
        try:
            codec.decompress(data, fast=chance.random() < 0.5)
            outcomes["decoded"] += 1
        except ClipcodecError as error:
            outcomes["".join(letter for letter in str(error) if not letter.isdigit())[:34]] += 1
        with suppress(ClipcodecError):
            file = unpack(data)
            megapixels = max(file.width * file.height, math.prod(file.size)) / 1e6
        assert time.monotonic() - began < SECONDS + SECONDS_A_MEGAPIXEL * megapixels, data.hex()
    print(outcomes.total(), "files:", outcomes.most_common(12))


if __name__ == "__main__":
    fuzz(float(sys.argv[1]))
