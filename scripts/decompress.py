"""Decompress .clc files to PNG images.

example: clipcodec decompress small -o restored
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..checkpoints import DEFAULT_MODEL
from .options import add_device, add_files


def describe(parser: ArgumentParser) -> None:
    add_files(parser, ".clc files")
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME_OR_PATH",
        help="needed only for a model that is not shipped",
    )
    parser.add_argument(
        "--for-people", action="store_true", help="of a model with two decodings, take the one for people"
    )
    add_device(parser)


def run(arguments: Namespace) -> int:
    from ..codec import Codec
    from ..codec.bitstream.container import SUFFIX
    from ..codec.folders import convert_all, plan
    from ..codec.images import image_file
    from ..codec.processes import joined

    def decompress(source: bytes, target: Path) -> bytes:
        image = codec.decompress(source, arguments.for_people)
        return image_file(image, target if target.suffix else target.with_suffix(".png"))

    jobs = plan(arguments.inputs, arguments.output, {SUFFIX}, ".png")
    with joined():
        codec = Codec.load(arguments.model, arguments.device)
        return not convert_all(jobs, decompress, f"for people: {arguments.for_people}", arguments.force)
