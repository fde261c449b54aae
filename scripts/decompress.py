"""Decompress .clc files to PNG images.

example: clipcodec decompress small -o restored
"""

from argparse import ArgumentParser, Namespace

from ..checkpoints import DEFAULT_MODEL
from .options import CODING_DEVICE, add_device, add_files


def describe(parser: ArgumentParser) -> None:
    add_files(parser, ".clc files")
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME_OR_PATH",
        help="needed only for a model that is not shipped",
    )
    decoding = parser.add_mutually_exclusive_group()
    decoding.add_argument(
        "--fast", action="store_true", help="take the light synthesis: quicker, and a little worse"
    )
    decoding.add_argument(
        "--for-people", action="store_true", help="of a model with two decodings, take the one for people"
    )
    add_device(parser, CODING_DEVICE)


def run(arguments: Namespace) -> int:
    from ..codec import Codec
    from ..codec.bitstream.container import SUFFIX
    from ..codec.bulk.conversions import Decompression
    from ..codec.bulk.jobs import plan
    from ..codec.bulk.runner import convert_all
    from ..codec.images.writing import is_lossy
    from ..common.processes import joined

    work = plan(arguments.inputs, arguments.output, {SUFFIX}, ".png")
    with joined():
        codec = Codec.load(arguments.model, arguments.device)
        succeeded = convert_all(
            work, Decompression(codec, arguments.for_people, arguments.fast), arguments.force
        )
    if succeeded and is_lossy(work.jobs[0].target):
        print(f"{work.jobs[0].target.suffix} is lossy, so its highest quality was used. PNG loses nothing")
    return not succeeded
