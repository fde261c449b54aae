"""Compress a few public-domain photos, and chart how well a classifier's predictions survive.

example: clipcodec demo -o clipcodec-demo
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_device


def describe(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default="clipcodec-demo", metavar="FOLDER", help="default: %(default)s"
    )
    add_device(parser)


def run(arguments: Namespace) -> None:
    from ..evaluation.demo import demo

    print(demo(arguments.output, arguments.device))
