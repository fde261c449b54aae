"""Fit the network that finds small print, so that the encoder can keep it legible.

example: clipcodec fit-finder --data photos fonts -o print.safetensors
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_new_file, positive


def describe(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data", nargs="+", type=Path, required=True, metavar="FOLDER", help="folders of photos and fonts"
    )
    add_new_file(parser)
    parser.add_argument("--steps", type=positive, default=22_000, metavar="N", help="default: %(default)s")


def run(arguments: Namespace) -> None:
    from ..codec.training.crops import fonts_in, split_photos
    from ..codec.training.finder_fit import fit_finder

    fit_finder(split_photos(arguments.data)[0], fonts_in(arguments.data), arguments.steps, arguments.output)
    print(f"finder: {arguments.output}")
