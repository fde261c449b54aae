"""Which outputs in a folder are already what a job would write."""

import hashlib
from pathlib import Path

NAME = ".clipcodec"


class Ledger:
    """A hidden file in each folder has a line for each output: a hash of it, its input and the settings.

    The line is written before the output is, so a run that is killed leaves no output unaccounted for.
    """

    def __init__(self, settings: str) -> None:
        self._settings, self._lines = settings.encode(), {}

    def vouches_for(self, source: bytes, target: Path) -> bool:
        if (path := target.with_name(NAME)) not in self._lines:
            self._lines[path] = set(path.read_bytes().split()) if path.exists() else set()
        return self._line(source, target.read_bytes()) in self._lines[path]

    def record(self, source: bytes, target: Path, output: bytes) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.with_name(NAME).open("ab") as file:
            # The break comes first, since a full disk may have cut the last line short.
            file.write(b"\n" + self._line(source, output))

    def _line(self, source: bytes, output: bytes) -> bytes:
        parts = self._settings, source, output
        return (
            hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts))
            .hexdigest()[:32]
            .encode()
        )
