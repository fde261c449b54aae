"""Compress images to .clc files.

A rerun finishes a job that was cut short.

example: clipcodec compress photos -o small --quality 40
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from .options import CODING_DEVICE, add_device, add_encoding, add_files, positive


def describe(parser: ArgumentParser) -> None:
    add_files(parser, "images")
    add_encoding(parser)
    parser.add_argument("--bpp", type=float, help="in place of a quality: bits a pixel to come near")
    parser.add_argument(
        "--max-bytes", type=positive, metavar="N", help="in place of a quality: a size never to exceed"
    )
    parser.add_argument(
        "--effort",
        type=int,
        default=0,
        metavar="STEPS",
        help="slow steps that fit each file to what models see: try 8",
    )
    parser.add_argument(
        "--exact",
        action=BooleanOptionalAction,
        help="store every image without loss, or none (default: masks, drawings and deep grey)",
    )
    add_device(parser, CODING_DEVICE)


def run(arguments: Namespace) -> int:
    from ..codec import Codec
    from ..codec.bitstream.container import SUFFIX
    from ..codec.bulk.conversions import Compression
    from ..codec.bulk.jobs import plan
    from ..codec.bulk.runner import convert_all
    from ..codec.images.reading import IMAGE_SUFFIXES
    from ..common.processes import joined

    work = plan(arguments.inputs, arguments.output, IMAGE_SUFFIXES, SUFFIX)
    with joined():
        codec = Codec.load(arguments.model, arguments.device)
        compression = Compression(
            codec, arguments.quality, arguments.bpp, arguments.max_bytes, arguments.effort, arguments.exact
        )
        return not convert_all(work, compression, arguments.force)
