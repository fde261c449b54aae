"""Writing a file whole or not at all."""

import hashlib
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from uuid import uuid4


def write_atomically(path: Path, data: bytes) -> None:
    """Writes `data` to `path`, so that a reader or a crash never sees half of it.

    A file that is replaced keeps its permissions, and its owner and group where we may set them.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{_mark(path)}.{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            # Before the data, so that it is never open to more people than it was.
            if path.is_file():
                _copy_access(path, partial)
            file.write(data)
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


def remove_partial_files(paths: Collection[Path]) -> None:
    """Deletes the temporary files that a killed process left while it wrote any of `paths`."""
    marks = {(path.parent, _mark(path)) for path in paths}
    for folder in {path.parent for path in paths}:
        for partial in folder.glob(".*.*.partial"):
            if (folder, partial.name.split(".")[1]) in marks:
                partial.unlink(missing_ok=True)


def _mark(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]
