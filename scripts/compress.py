"""Compress images to .clc files.

example: clipcodec compress photos -o small --quality 40
"""

from argparse import ArgumentParser, Namespace

from .options import add_device, add_encoding, add_files


def describe(parser: ArgumentParser) -> None:
    add_files(parser, "images")
    add_encoding(parser)
    add_device(parser)


def run(arguments: Namespace) -> int:
    from ..codec import Codec
    from ..codec.batch import convert_all, plan
    from ..codec.bitstream.container import SUFFIX
    from ..codec.images import IMAGE_SUFFIXES, read_image

    jobs = plan(arguments.inputs, arguments.output, IMAGE_SUFFIXES, SUFFIX)
    codec = Codec.load(arguments.model, arguments.device)
    return not convert_all(
        jobs, lambda job: codec.compress(read_image(job.source), arguments.quality), arguments.force
    )
