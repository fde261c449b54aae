"""What `.clc` files hold, in words: one file in full, or the sum of many."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...checkpoints import shipped_name
from ...common.disk_blocks import on_disk
from ...common.errors import ClipcodecError
from ...common.walking import walk
from ..bitstream.container import NO_QUALITY, SUFFIX, Contents, unpack
from ..images.reading import IMAGE_SUFFIXES, holds_clc
from . import ledger


def description(data: bytes) -> Iterator[str]:
    """Yields the lines for one file."""
    contents = unpack(data)
    width, height = contents.size
    yield f"format:  {contents.version}"
    yield f"model:   {_model(contents)}"
    size = [f"{width}x{height}"]
    if contents.exact:
        size.append(f"mode {contents.mode}")
    if contents.alpha:
        size.append("with transparency")
    if frame := contents.layout.frame:
        size += ["drop-in", f"mode {frame.mode}", f"orientation {frame.orientation}"]
    elif contents.original_size:
        size.append("shrunk from {}x{}".format(*contents.original_size))
    if contents.width * contents.height != width * height:
        size.append(f"coded at {contents.width}x{contents.height}")
    yield f"size:    {', '.join(size)}"
    if contents.exact:
        yield "quality: exact"
    elif contents.quality == NO_QUALITY:
        yield "quality: none, the model has one rate"
    else:
        yield f"quality: {contents.quality}"
    if patches := contents.layout.patches:
        yield f"print:   {sum(len(patch.avif) for patch in patches)} bytes, in patches: {len(patches)}"
    yield f"bytes:   {len(data)} ({8 * len(data) / (width * height):.4f} bpp)"


def totals(inputs: Sequence[Path]) -> tuple[list[str], list[str]]:
    """Checks every `.clc` file among the inputs, whatever its name. Returns their sums, and any problems."""
    problems, sums, models = [], Counter[str](), Counter[str]()
    for path in _candidates(inputs, problems, sums):
        try:
            contents = unpack(data := path.read_bytes())
        except (ClipcodecError, OSError) as error:
            problems.append(f"{path}: {error}")
            continue
        sums.update(bytes=len(data), disk=on_disk([len(data)]), pixels=contents.size[0] * contents.size[1])
        without_a_model = "exact" if contents.exact else "pages of print"
        models[_model(contents) if contents.streams else without_a_model] += 1
    lines = [f"files:   {models.total():,}, and {sums['others']:,} others"]
    if models:
        lines += [
            f"models:  {', '.join(f'{count:,} {name}' for name, count in models.most_common())}",
            f"pixels:  {sums['pixels']:,}",
            f"bytes:   {sums['bytes']:,} ({8 * sums['bytes'] / sums['pixels']:.4f} bpp)",
            f"on disk: {sums['disk']:,}",
        ]
    return lines, problems


def _candidates(inputs: Sequence[Path], problems: list[str], sums: Counter[str]) -> Iterator[Path]:
    for given in inputs:
        if not given.is_dir():
            yield given
            continue
        for entry in walk(given, IMAGE_SUFFIXES):
            if entry.error:
                problems.append(f"{entry.path}: {entry.error}")
            elif entry.is_wanted and (entry.path.suffix.lower() == SUFFIX or holds_clc(entry.path)):
                yield entry.path
            elif entry.path.name != ledger.NAME:
                sums["others"] += 1


def _model(contents: Contents) -> str:
    if not contents.streams:
        return "none"
    return f"{shipped_name(contents.model) or 'not a shipped one'} ({contents.model.hex()})"
