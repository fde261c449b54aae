"""Which files in a folder clipcodec wrote, and which of them are already what a job would write."""

import hashlib
from pathlib import Path

NAME = ".clipcodec"


class Ledger:
    """A hidden file in each folder, with two hashes for each output.

    One is of the output with its input and the settings, and the other of the output alone. They are written
    before the output is, so a run that is killed leaves no output unaccounted for.
    """

    def __init__(self) -> None:
        self._lines: dict[Path, set[bytes]] = {}

    def vouches_for(self, settings: str, source: bytes, target: Path, output: bytes) -> bool:
        """Tells whether `output` was made from `source`, with these settings."""
        return _line(settings.encode(), source, output) in self._lines_beside(target)

    def knows(self, target: Path, output: bytes) -> bool:
        """Tells whether clipcodec wrote `output`, from any source. Ledgers up to 0.5.0 do not say."""
        return _line(output) in self._lines_beside(target)

    def record(self, settings: str, source: bytes, target: Path, output: bytes) -> None:
        """Notes that `output` is about to be written to `target`."""
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.with_name(NAME).open("ab") as file:
            # The break comes first, since a full disk may have cut the last line short.
            file.write(b"\n" + _line(settings.encode(), source, output) + b"\n" + _line(output))

    def _lines_beside(self, target: Path) -> set[bytes]:
        if (path := target.with_name(NAME)) not in self._lines:
            self._lines[path] = set(path.read_bytes().split()) if path.exists() else set()
        return self._lines[path]


def _line(*parts: bytes) -> bytes:
    digests = b"".join(hashlib.sha256(part).digest() for part in parts)
    return hashlib.sha256(digests).hexdigest()[:32].encode()
