"""Time each feature beside its peer, with peak memory.

example: clipcodec benchmark photos --of coding folders
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device, add_encoding, add_precision

SUBJECTS = [
    "headlines",
    "coding",
    "effort",
    "folders",
    "full-size",
    "metric",
    "training",
    "sweep",
    "report",
    "keep",
]


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("images", type=Path, metavar="FOLDER", help="photos to make the inputs from")
    parser.add_argument("--of", nargs="+", default=SUBJECTS[:1], choices=SUBJECTS, help="default: headlines")
    add_encoding(parser)
    add_precision(parser)
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation.speed.subjects import benchmark

    settings = arguments.model, arguments.quality, arguments.device, arguments.precision
    for table in benchmark(arguments.images, arguments.of, *settings):
        print(table, flush=True)
