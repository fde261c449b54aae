"""Results stored under a hash of everything that they depend on."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def content_key(*parts: object) -> str:
    """Returns a hash of any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    """Returns the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Cache:
    """Results by key, in `cache.sqlite`. Values are JSON, or bytes."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(folder / "cache.sqlite", timeout=600)
        self._database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value)")

    def __contains__(self, key: str) -> bool:
        return self._database.execute("SELECT 1 FROM results WHERE key = ?", (key,)).fetchone() is not None

    def __getitem__(self, key: str) -> Any:
        (value,) = self._database.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()
        return value if isinstance(value, bytes) else json.loads(value)

    def store(self, results: Mapping[str, object]) -> None:
        """Stores results in one transaction, so that a kill loses nothing finished."""
        rows = [
            (key, value if isinstance(value, bytes) else json.dumps(value)) for key, value in results.items()
        ]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes that want the same lock waiting. Nothing may be stored meanwhile."""
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._database.close()
