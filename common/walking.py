"""Finding the files in a folder, and saying why the others are not wanted."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from .errors import ClipcodecError

EMPTY = "empty"


class Entry(NamedTuple):
    """A file, or a folder that was not entered. It is wanted unless `passed_over` or `error` is set."""

    path: Path
    passed_over: str = ""
    error: str = ""

    @property
    def is_wanted(self) -> bool:
        return not (self.passed_over or self.error)


def walk(folder: Path, suffixes: Collection[str] | None) -> Iterator[Entry]:
    """Yields all that lies under `folder`, sorted, through links too. Files with `suffixes` are wanted.

    Hidden files, such as macOS's `._a.jpg`, are passed over, and so is all in a hidden folder. Without
    `suffixes`, every regular file is wanted, and empty folders are listed too.
    """
    return _walk(folder, None if suffixes is None else tuple(suffixes), above=[], hidden=False)


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Lists the files that `walk` wants. A folder that cannot be read is an error."""
    entries = list(walk(folder, suffixes)) if folder.is_dir() else []
    for entry in entries:
        if entry.error:
            raise ClipcodecError(f"{entry.path}: {entry.error}")
    return [entry.path for entry in entries if not entry.passed_over]


def _walk(folder: Path, suffixes: tuple[str, ...] | None, above: list[Path], hidden: bool) -> Iterator[Entry]:
    """`above` has the real paths of the folders that led here."""
    real = folder.resolve()
    if any(earlier.is_relative_to(real) for earlier in above):
        yield Entry(folder, passed_over="linking back to a folder above")
        return
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        reason = f"cannot read the folder: {error.strerror}"
        yield Entry(folder, passed_over="hidden") if hidden else Entry(folder, error=reason)
        return
    if not children and suffixes is None:
        yield Entry(folder, passed_over=EMPTY)
    for child in children:
        path, is_hidden = folder / child.name, suffixes is not None and (hidden or child.name.startswith("."))
        has_a_suffix = suffixes is None or child.name.lower().endswith(suffixes)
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
        elif not is_file and (not path.suffix or has_a_suffix):
            # Without a suffix, it may have led to a folder of photos.
            yield Entry(path, error="it links to something that is missing or cannot be read")
        elif not has_a_suffix:
            yield Entry(
                path, passed_over=f"named *{path.suffix.lower()}" if path.suffix else "with no suffix"
            )
        else:
            yield Entry(path)
