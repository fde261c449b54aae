"""Time encoding and decoding beside AVIF.

example: clipcodec benchmark kodak --quality 50
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_encoding, add_precision


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("images", type=Path, metavar="FOLDER")
    add_encoding(parser)
    add_precision(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..codec import Codec
    from ..evaluation.benchmark import benchmark
    from ..evaluation.datasets import open_dataset

    codec = Codec.load(arguments.model, arguments.device, arguments.precision)
    print(benchmark(codec, open_dataset(arguments.images), arguments.quality))
