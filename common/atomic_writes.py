"""Writing a file whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4


def write_atomically(path: Path, data: bytes) -> None:
    """Writes `data` to `path`, as `writing_atomically` does."""
    with writing_atomically(path) as file:
        file.write(data)


@contextmanager
def writing_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Gives a file that becomes `path` when the block ends, so that no reader or crash sees half of it.

    A file that is replaced keeps its permissions, and its owner and group where we may set them.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{_mark(path.name)}.{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            # Before the data, so that it is never open to more people than it was.
            if path.is_file():
                _copy_access(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_access(source: Path, target: Path) -> None:
    status = source.stat()
    if os.name == "posix":
        with suppress(PermissionError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    # Unlike `copymode`, this takes access control lists along.
    shutil.copystat(source, target)


def remove_partial_files(paths: Collection[str]) -> None:
    """Deletes the temporary files that a killed process left while it wrote any of `paths`."""
    folders = {os.path.dirname(path) for path in paths}  # noqa: PTH120
    left = [(folder, partial) for folder in folders for partial in Path(folder).glob(".*.*.partial")]
    marks = {(folder, _mark(name)) for folder, name in map(os.path.split, paths)} if left else set()
    for folder, partial in left:
        if (folder, partial.name.split(".")[1]) in marks:
            partial.unlink(missing_ok=True)


def _mark(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
