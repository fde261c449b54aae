"""Decompress .clc files to PNG images, and a drop-in tree or a shard to ordinary files of the same names.

example: clipcodec decompress small -o restored
"""

from argparse import ArgumentParser, Namespace
from os.path import splitext

from ..checkpoints import DEFAULT_MODEL
from .options import CODING_DEVICE, add_device, add_files


def describe(parser: ArgumentParser) -> None:
    add_files(parser, ".clc files, shards")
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
    from ..codec.bulk.conversions import Decompression
    from ..codec.bulk.jobs import plan_decompression
    from ..codec.bulk.runner import convert_all
    from ..codec.images.writing import is_lossy
    from ..common.processes import joined, rank

    plan = plan_decompression(arguments.inputs, arguments.output)
    with joined():
        codec = Codec.load(arguments.model, arguments.device)
        decompression = Decompression(
            codec, arguments.for_people, arguments.fast, keeps_names=bool(plan.tree)
        )
        succeeded, is_first = convert_all(plan, decompression, arguments.force), not rank()
    suffixes = {splitext(job.target)[1] for job in plan.jobs if job.kind == "image"}  # noqa: PTH122
    if succeeded and is_first and (lossy := sorted(filter(is_lossy, suffixes))):
        print(f"{lossy[0]} is lossy, so its highest quality was used. PNG loses nothing")
    return not succeeded
