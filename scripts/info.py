"""Check a .clc file and say what it holds.

example: clipcodec info photo.clc
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..checkpoints import shipped_name
from ..codec.bitstream.container import NO_QUALITY, unpack


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")


def run(arguments: Namespace) -> None:
    data = arguments.file.read_bytes()
    contents = unpack(data)
    print(f"format:  {contents.version}")
    print(f"model:   {shipped_name(contents.model) or 'not a shipped one'} ({contents.model.hex()})")
    print(f"size:    {contents.width}x{contents.height}{', with transparency' * bool(contents.alpha)}")
    print(
        f"quality: {'none, the model has one rate' if contents.quality == NO_QUALITY else contents.quality}"
    )
    print(f"bytes:   {len(data)} ({8 * len(data) / (contents.width * contents.height):.4f} bpp)")
