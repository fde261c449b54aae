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
    size = f"size:    {contents.width}x{contents.height}"
    if contents.exact:
        print("model:   none")
        print(f"{size}, mode {contents.exact.mode}")
        print("quality: exact")
    else:
        one_rate = contents.quality == NO_QUALITY
        print(f"model:   {shipped_name(contents.model) or 'not a shipped one'} ({contents.model.hex()})")
        print(f"{size}, with transparency" if contents.alpha else size)
        print(f"quality: {'none, the model has one rate' if one_rate else contents.quality}")
    print(f"bytes:   {len(data)} ({8 * len(data) / (contents.width * contents.height):.4f} bpp)")
