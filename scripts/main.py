"""Image compression for pictures that models will look at."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..codec.images.reading import allow_large_images
from ..common.errors import ClipcodecError

# Each command's module has `describe(parser)` and `run(arguments)`, and imports heavy packages only in `run`.
COMMANDS = (
    "compress",
    "decompress",
    "info",
    "train",
    "export",
    "import-checkpoint",
    "evaluate",
    "report",
    "score",
    "pairs",
    "fit-metric",
    "benchmark-metric",
    "fit-segmenter",
    "fit-finder",
    "benchmark",
    "demo",
)


def build_parser() -> argparse.ArgumentParser:
    """Builds the parser of every command."""
    parser = argparse.ArgumentParser(prog="clipcodec", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name.replace('-', '_')}", __package__)
        about = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=about.splitlines()[0],
            description=about,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.describe(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status. An error that the user can mend takes one line."""
    arguments = build_parser().parse_args(argv)
    # torch then asks Linux for huge pages, which saves a tenth of the time on a large image.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    allow_large_images()
    # A file's name may hold what the terminal's encoding lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # pyright: ignore[reportAttributeAccessIssue]
    try:
        return arguments.run(arguments) or 0
    except (ClipcodecError, OSError) as error:
        print(f"clipcodec: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(
            f'clipcodec: {error.name} is missing: run `pip install ".[all]"` in the checkout', file=sys.stderr
        )
    except KeyboardInterrupt:
        return 130
    return 1
