"""Turn a published MLIC++ or ML-CLIPSim checkpoint into a model file.

No code in the checkpoint is run.

example: clipcodec import-checkpoint mlicpp.pth.tar -o mlicpp.safetensors
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .options import add_new_file


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, metavar="FILE")
    add_new_file(parser)
    parser.add_argument(
        "--trained-through",
        nargs="*",
        metavar="NAME",
        help="judges for reports to mark as not held out (default: clip, for the 2023 variant)",
    )


def run(arguments: Namespace) -> None:
    from ..codec.engine.checkpoint_import import import_checkpoint

    variant = import_checkpoint(arguments.checkpoint, arguments.output, arguments.trained_through)
    print(f"wrote {arguments.output}: MLIC++, the {variant} variant")
