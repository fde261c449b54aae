"""Compress images to .clc files.

A rerun finishes a job that was cut short.

example: clipcodec compress photos -o small --quality 40
"""

import io
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_encoding, add_files, positive


def describe(parser: ArgumentParser) -> None:
    add_files(parser, "images")
    add_encoding(parser)
    parser.add_argument("--bpp", type=float, help="in place of a quality: bits a pixel to come near")
    parser.add_argument(
        "--max-bytes", type=positive, metavar="N", help="in place of a quality: a size never to exceed"
    )
    add_device(parser)


def run(arguments: Namespace) -> int:
    from ..codec import Codec
    from ..codec.bitstream.container import SUFFIX
    from ..codec.folders import convert_all, plan
    from ..codec.images import IMAGE_SUFFIXES, read_image
    from ..codec.processes import joined

    def compress(source: bytes, _: Path) -> bytes:
        return codec.compress(read_image(io.BytesIO(source), keep_alpha=True), **rate)

    jobs = plan(arguments.inputs, arguments.output, IMAGE_SUFFIXES, SUFFIX)
    rate = {key: getattr(arguments, key) for key in ("quality", "bpp", "max_bytes")}
    with joined():
        codec = Codec.load(arguments.model, arguments.device)
        codec.check_rate(**rate)
        return not convert_all(jobs, compress, f"{codec.digest.hex()} {rate}", arguments.force)
