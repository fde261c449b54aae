"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from ..checkpoints import DEFAULT_MODEL

CODING_DEVICE = "the CPU without torch; for effort and older models, cuda if there is one"


def add_device(parser: ArgumentParser, default: str = "cuda if there is one, else cpu") -> None:
    parser.add_argument("--device", help=f"a torch device (default: {default})")


def add_files(parser: ArgumentParser, inputs: str) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help=f"{inputs}, folders of them, or - for standard input",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE_OR_FOLDER", help="- is standard output (default: beside each input)"
    )
    parser.add_argument(
        "--force", action="store_true", help="replace outputs; without -o, only those that clipcodec wrote"
    )


def add_precision(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        default="auto",
        choices=["auto", "float32", "bfloat16"],
        help="auto: bfloat16 where it is native",
    )


def add_encoding(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--quality",
        type=_quality,
        metavar="0..100",
        help="about 0.025 to 2 bpp (default: by the size of the image)",
    )
    parser.add_argument("--model", default=DEFAULT_MODEL, metavar="NAME_OR_PATH", help="default: %(default)s")


def add_through(parser: ArgumentParser, use: str) -> None:
    parser.add_argument(
        "--through", metavar="MODEL", help=f"{use}: a timm or Hugging Face name, or module:factory"
    )


def add_models(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--classifier",
        nargs="*",
        metavar="NAME",
        help=f"from timm or Hugging Face, or clip:ViT-B-16 ({default})",
    )
    parser.add_argument(
        "--detector", nargs="+", metavar="NAME", help="from Hugging Face, torchvision:NAME or yolo:NAME"
    )
    parser.add_argument(
        "--segmenter", nargs="+", metavar="NAME", help="dinov2-voc, torchvision:NAME, or from Hugging Face"
    )


def add_measures(parser: ArgumentParser, default: list[str]) -> None:
    parser.add_argument(
        "--measures",
        nargs="+",
        default=default,
        metavar="NAME",
        help=f"by name, or a file of ML-CLIPSim's weights (default: {' '.join(default)})",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


def add_voting(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--voters", nargs="+", default=[], metavar="NAME", help="count only these models' votes"
    )
    parser.add_argument(
        "--cache", type=Path, default="~/.cache/clipcodec", metavar="FOLDER", help="default: %(default)s"
    )


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text} is not a whole number")
    return int(text)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def add_new_file(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=_new_file, required=True, metavar="FILE", help="must not exist"
    )


def _new_file(text: str) -> Path:
    if Path(text).exists():
        raise ArgumentTypeError(f"{text} exists")
    return Path(text)


def _quality(text: str) -> int:
    if not text.isdecimal() or int(text) > 100:
        raise ArgumentTypeError(f"{text} is not a whole number from 0 to 100")
    return int(text)
