"""Finding the files in a folder, and saying why the others are not wanted."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from .errors import ClipcodecError


class Entry(NamedTuple):
    """A file, or a folder that was not entered. It is wanted unless `passed_over` or `error` is set."""

    path: Path
    passed_over: str = ""
    error: str = ""


def walk(folder: Path, suffixes: Collection[str]) -> list[Entry]:
    """Lists all that lies under `folder`, sorted, through links too. Files with `suffixes` are wanted.

    Hidden files, such as macOS's `._a.jpg`, are passed over, and so is all in a hidden folder.
    """
    return sorted(_walk(folder, suffixes, above=[], hidden=False))


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Lists the files that `walk` wants. A folder that cannot be read is an error."""
    entries = walk(folder, suffixes) if folder.is_dir() else []
    for entry in entries:
        if entry.error:
            raise ClipcodecError(f"{entry.path}: {entry.error}")
    return [entry.path for entry in entries if not entry.passed_over]


def _walk(folder: Path, suffixes: Collection[str], above: list[Path], hidden: bool) -> Iterator[Entry]:
    """`above` has the real paths of the folders that led here."""
    real = folder.resolve()
    if any(earlier.is_relative_to(real) for earlier in above):
        yield Entry(folder, passed_over="linking back to a folder above")
        return
    try:
        children = list(os.scandir(folder))
    except OSError as error:
        reason = f"cannot read the folder: {error.strerror}"
        yield Entry(folder, passed_over="hidden") if hidden else Entry(folder, error=reason)
        return
    for child in children:
        path, is_hidden = folder / child.name, hidden or child.name.startswith(".")
        try:
            is_folder, is_file = child.is_dir(), child.is_file()
        except OSError:
            is_folder = is_file = False
        if is_folder:
            yield from _walk(path, suffixes, [*above, real], is_hidden)
        elif is_hidden:
            yield Entry(path, passed_over="hidden")
        elif not is_file and os.path.exists(path):  # noqa: PTH110
            yield Entry(path, passed_over="not a regular file")
        elif not is_file and (not path.suffix or path.suffix.lower() in suffixes):
            # Without a suffix, it may have led to a folder of photos.
            yield Entry(path, error="it links to something that is missing or cannot be read")
        elif path.suffix.lower() not in suffixes:
            yield Entry(
                path, passed_over=f"named *{path.suffix.lower()}" if path.suffix else "with no suffix"
            )
        else:
            yield Entry(path)
