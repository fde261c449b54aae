"""Check .clc files, and say what one holds or what many add up to.

example: clipcodec info photo.clc
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..codec.bulk.describing import description, totals


def describe(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help=".clc files, or folders of them"
    )


def run(arguments: Namespace) -> int:
    first, *others = arguments.inputs
    if others or first.is_dir():
        lines, problems = totals(arguments.inputs)
    else:
        lines, problems = list(description(first.read_bytes())), []
    for problem in problems:
        print(f"clipcodec: {problem}", file=sys.stderr)
    print("\n".join(lines))
    return bool(problems)
