"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from ..checkpoints import DEFAULT_MODEL


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="a torch device (default: cuda if there is one, else cpu)")


def add_files(parser: ArgumentParser, inputs: str) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help=f"{inputs}, or folders of them")
    parser.add_argument("-o", "--output", metavar="FILE_OR_FOLDER", help="default: beside each input")
    parser.add_argument("--force", action="store_true", help="replace outputs that exist")


def add_precision(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        default="auto",
        choices=["auto", "float32", "bfloat16"],
        help="auto: bfloat16 where it is native",
    )


def add_encoding(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--quality", type=_quality, default=50, metavar="0..100", help="about 0.04 to 1 bpp (default: 50)"
    )
    parser.add_argument("--model", default=DEFAULT_MODEL, metavar="NAME_OR_PATH", help="default: %(default)s")


def _quality(text: str) -> int:
    if not text.isdecimal() or int(text) > 100:
        raise ArgumentTypeError(f"{text} is not a whole number from 0 to 100")
    return int(text)
