"""Streaming a tar's members, or a folder's files, into a new tar."""

import io
import os
import tarfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Self

from ...common.errors import ClipcodecError
from ..bitstream.container import SUFFIX, is_clc_data
from ..images.reading import is_image_name
from .outcomes import FILES_AT_ONCE, Member

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
BYTES_AT_ONCE = 2**21
# Gives the new bytes of each list of images in turn, and may take a few lists ahead.
Convert = Callable[[Iterable[list[Member]]], Iterator[list[bytes]]]
Entry = tuple[tarfile.TarInfo, bytes]


def tar_entries(source: IO[bytes]) -> Iterator[Entry]:
    """Yields each member with its contents. A tar that is cut short or damaged is an error."""
    has_ended = False

    class Header(tarfile.TarInfo):
        # tarfile takes any header that it cannot read for the end of the archive.
        @classmethod
        def fromtarfile(cls, tarfile_: tarfile.TarFile) -> Self:  # pyright: ignore[reportIncompatibleMethodOverride]
            nonlocal has_ended
            try:
                header = super().fromtarfile(tarfile_)
            except tarfile.EOFHeaderError:  # pyright: ignore[reportAttributeAccessIssue]
                has_ended = True
                raise
            except tarfile.HeaderError as error:
                if has_ended and not isinstance(error, tarfile.InvalidHeaderError):  # pyright: ignore[reportAttributeAccessIssue]
                    raise tarfile.EmptyHeaderError from error  # pyright: ignore[reportAttributeAccessIssue]
                raise tarfile.ReadError(error) from error
            has_ended = False
            return header

    try:
        # Zeros are skipped, since tars that were joined have them in the middle.
        with tarfile.open(
            fileobj=source, mode="r|*", tarinfo=Header, ignore_zeros=True, bufsize=2**16
        ) as tar:
            while header := tar.next():
                contents = tar.extractfile(header) if header.isreg() else None
                yield header, contents.read() if contents else b""
                _forget_members(tar)
    except tarfile.TarError as error:
        raise ClipcodecError(f"the tar is cut short or damaged: {error}") from error


def file_entries(paths: Sequence[str], root: str) -> Iterator[Entry]:
    """Yields files as a tar's members, named by their paths under `root`."""
    for path in paths:
        header = tarfile.TarInfo(os.path.relpath(path, root).replace(os.sep, "/"))
        with open(path, "rb") as file:
            # A fraction of a second would cost each member two more blocks.
            header.mtime = int(os.fstat(file.fileno()).st_mtime)
            yield header, file.read()


def write_tar(entries: Iterable[Entry], target: IO[bytes], gzipped: bool, convert: Convert) -> None:
    """Writes the entries in their order, with the images converted."""
    waiting: deque[list[Entry]] = deque()

    def images() -> Iterator[list[Member]]:
        for run in _runs(entries):
            waiting.append(run)
            yield [Member(header.name, data) for header, data in run if _is_image(header)]

    with tarfile.open(fileobj=target, mode="w|gz" if gzipped else "w|") as tar:
        for converted in map(iter, convert(images())):
            for header, data in waiting.popleft():
                _add(tar, header, next(converted) if _is_image(header) else data)
            _forget_members(tar)


def _is_image(header: tarfile.TarInfo) -> bool:
    return header.isreg() and is_image_name(header.name)


def _add(tar: tarfile.TarFile, header: tarfile.TarInfo, data: bytes) -> None:
    if _is_image(header) and header.name.endswith(SUFFIX) and not is_clc_data(data):
        header.name = f"{header.name.removesuffix(SUFFIX)}.png"
    if header.issparse():
        header.type = tarfile.REGTYPE
    # These would overrule the header's own fields.
    stale = ("path", "size", "GNU.sparse")
    header.pax_headers = {key: x for key, x in header.pax_headers.items() if not key.startswith(stale)}
    header.size = len(data)
    tar.addfile(header, io.BytesIO(data))


def _runs(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    run, size = [], 0
    for entry in entries:
        run.append(entry)
        size += len(entry[1])
        if len(run) == 2 * FILES_AT_ONCE or size >= BYTES_AT_ONCE:
            yield run
            run, size = [], 0
    yield run


def _forget_members(tar: tarfile.TarFile) -> None:
    """Even as a stream, it keeps every header."""
    tar.members.clear()  # pyright: ignore[reportAttributeAccessIssue]
