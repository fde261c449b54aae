"""Decompress .clc files to PNG images.

example: clipcodec decompress small -o restored
"""

from argparse import ArgumentParser, Namespace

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
    from ..codec.batch import Job, convert_all, image_file, plan
    from ..codec.bitstream.container import SUFFIX

    jobs = plan(arguments.inputs, arguments.output, {SUFFIX}, ".png")
    codec = Codec.load(arguments.model, arguments.device)

    def decompress(job: Job) -> bytes:
        return image_file(codec.decompress(job.source.read_bytes(), arguments.for_people), job.target)

    return not convert_all(jobs, decompress, arguments.force)
