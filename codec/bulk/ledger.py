"""Which files in a folder clipcodec wrote, and which of them are already what a job would write."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

NAME = ".clipcodec"
_LINE = re.compile(rb"[0-9a-f]{32}")


def digest(data: bytes) -> bytes:
    """Returns what stands for these contents in a ledger."""
    return hashlib.sha256(data).digest()


def file_digest(path: str | Path) -> bytes:
    """Returns the `digest` of a file's contents, which need not fit in memory."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def stamp(paths: Iterable[str]) -> bytes:
    """Returns a digest that changes whenever one of the files does, without reading any."""
    statuses = ((path, os.stat(path)) for path in paths)
    fields = [
        (os.path.basename(path), x.st_ino, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for path, x in statuses
    ]
    return digest(ascii(fields).encode())


class Ledger:
    """A hidden file of hashes in each folder, or with `root`, one for a whole tree.

    An output has a hash of itself with its input and the settings, and one of itself alone. They are written
    before it is, so a run that is killed leaves no output unaccounted for. A third follows, with stamps in
    place of the contents, so that a rerun need read neither file.
    """

    def __init__(self, root: str | None = None) -> None:
        self._root = root
        self._known: dict[str, np.ndarray] = {}

    def vouches_for(self, settings: str, source: bytes, target: str, output: bytes) -> bool:
        """Tells whether `output` was made from `source`, with these settings. Both are digests, or stamps."""
        return self._has(target, _line(digest(settings.encode()), source, output))

    def knows(self, target: str, output: bytes) -> bool:
        """Tells whether clipcodec wrote `output`, from any source. Ledgers up to 0.5.0 do not say."""
        return self._has(target, _line(output))

    def record(self, settings: str, source: bytes, target: str, output: bytes) -> None:
        """Notes that what has the digest `output` is about to be written to `target`."""
        self._append(target, _line(digest(settings.encode()), source, output), _line(output))

    def record_stamps(self, settings: str, source: bytes, target: str) -> None:
        """Notes that `target`, as it is now, was made from the input with the stamp `source`."""
        self._append(target, _line(digest(settings.encode()), source, stamp([target])))

    def _folder_of(self, target: str) -> str:
        return self._root or os.path.dirname(target)

    def _append(self, target: str, *lines: bytes) -> None:
        (folder := Path(self._folder_of(target))).mkdir(parents=True, exist_ok=True)
        with (folder / NAME).open("ab") as file:
            # The break comes first, since a full disk may have cut the last line short.
            file.write(b"".join(b"\n" + line for line in lines))

    def _has(self, target: str, line: bytes) -> bool:
        if (folder := self._folder_of(target)) not in self._known:
            self._known[folder] = _read(Path(folder, NAME))
        known, wanted = self._known[folder], np.uint64(_number(line))
        return bool((place := known.searchsorted(wanted)) < len(known) and bool(known[place] == wanted))


def _read(path: Path) -> np.ndarray:
    """As sorted numbers, so that a million files take little memory."""
    if not path.exists():
        return np.empty(0, np.uint64)
    with path.open("rb") as file:
        return np.sort(np.fromiter(map(_number, filter(_LINE.match, file)), np.uint64))


def _number(line: bytes) -> int:
    return int(line[:16], 16)


def _line(*digests: bytes) -> bytes:
    return hashlib.sha256(b"".join(digests)).hexdigest()[:32].encode()
