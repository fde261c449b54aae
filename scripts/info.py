"""Check a .clc file and say what it holds.

example: clipcodec info photo.clc
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..checkpoints import shipped_name
from ..codec.bitstream.container import NO_QUALITY, VERSION, unpack


def describe(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")


def run(arguments: Namespace) -> None:
    data = arguments.file.read_bytes()
    header, _ = unpack(data)
    print(f"format:  {VERSION}")
    print(f"model:   {shipped_name(header.model) or 'not a shipped one'} ({header.model.hex()})")
    print(f"size:    {header.width}x{header.height}")
    print(f"quality: {'none, the model has one rate' if header.quality == NO_QUALITY else header.quality}")
    print(f"bytes:   {len(data)} ({8 * len(data) / (header.width * header.height):.4f} bpp)")
