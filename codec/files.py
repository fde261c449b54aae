"""Finding inputs, and writing outputs whole or not at all."""

import os
from collections.abc import Collection
from pathlib import Path
from uuid import uuid4


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Matching files at any depth, sorted. Hidden ones, such as macOS's `._a.jpg`, are left out."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
