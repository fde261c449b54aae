"""Draw rate-task curves and the BD-Rate table from a results folder.

example: clipcodec report results --anchor avif --bpp 0.1 0.6
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="FOLDER", help="the output of `clipcodec evaluate`")
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="default: FOLDER/report")
    parser.add_argument("--anchor", default="avif", help="the codec to compare with (default: avif)")
    parser.add_argument(
        "--bpp",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="compare only over these rates of the anchor",
    )


def run(arguments: Namespace) -> None:
    from ..evaluation.report import write_report

    print(write_report(arguments.results, arguments.output, arguments.anchor, arguments.bpp))
