"""Converting many files, and going on past a bad one."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tqdm import tqdm

from ..checkpoints.errors import ClipcodecError
from . import processes
from .conversions import Conversion, Opened
from .files import remove_partial_files, write_atomically
from .jobs import STANDARD, Job
from .ledger import Ledger

# So many are opened before any is coded, so that those of one size can be coded together.
FILES_AT_ONCE, PIXELS_AT_ONCE = 64, 4_000_000


class Tally(NamedTuple):
    written: int = 0
    current: int = 0
    bytes_before: int = 0
    bytes_after: int = 0


class _Pending(NamedTuple):
    job: Job
    source: bytes
    opened: Opened


def convert_all(jobs: Sequence[Job], conversion: Conversion, force: bool) -> bool:
    """Reports each failure in one line. Returns whether there was none."""
    if jobs[0].target == STANDARD:
        sys.stdout.buffer.write(next(conversion.outputs([conversion.open(jobs[0].read(), STANDARD)])))
        return True
    converter = _Converter(conversion, Ledger(conversion.settings) if len(jobs) > 1 else None, force)
    own = processes.own_share(jobs)
    bar = tqdm(own, unit="file", leave=False, delay=1, disable=True if processes.rank() else None)
    for group in converter.groups(bar):
        converter.finish(group)
    remove_partial_files([job.target for job in own])
    total = _sum(processes.gathered(_sum(converter.tallies)))
    if not processes.rank() and (total.written or total.current):
        what = jobs[0].target if len(jobs) == 1 else f"{total.written} of {len(jobs)} files"
        sizes = f": {total.bytes_before:,} bytes became {total.bytes_after:,}" * bool(total.written)
        print(f"wrote {what}{sizes}" + f"; {total.current} were up to date" * bool(total.current))
    return total.written + total.current == len(jobs)


class _Converter:
    def __init__(self, conversion: Conversion, ledger: Ledger | None, force: bool) -> None:
        self._conversion, self._ledger, self._force = conversion, ledger, force
        self.tallies = [Tally()]

    def groups(self, jobs: Iterable[Job]) -> Iterator[list[_Pending]]:
        """The jobs that are still to do, opened."""
        group: list[_Pending] = []
        for job in jobs:
            with _reporting(job):
                if self._is_current(job, source := job.read()):
                    self.tallies.append(Tally(current=1))
                else:
                    group.append(_Pending(job, source, self._conversion.open(source, job.target)))
            if len(group) == FILES_AT_ONCE or sum(one.opened.pixels for one in group) >= PIXELS_AT_ONCE:
                yield group
                group.clear()
        yield group

    def finish(self, group: Sequence[_Pending]) -> None:
        left = deque(group)
        if len(group) > 1:
            with suppress(ClipcodecError, OSError):
                for data in self._conversion.outputs([one.opened for one in group]):
                    self._write(left[0], data)
                    left.popleft()
        # After a failure the rest go one by one, which names the file at fault and spares the others.
        for one in left:
            with _reporting(one.job):
                self._write(one, next(self._conversion.outputs([one.opened])))

    def _is_current(self, job: Job, source: bytes) -> bool:
        if not job.target.exists():
            return False
        if self._ledger and self._ledger.vouches_for(source, job.target):
            return True
        if not self._force:
            raise ClipcodecError(f"{job.target} exists: pass --force to replace it")
        return False

    def _write(self, one: _Pending, data: bytes) -> None:
        if self._ledger:
            self._ledger.record(one.source, one.job.target, data)
        write_atomically(one.job.target, data)
        self.tallies.append(Tally(1, 0, len(one.source), len(data)))


@contextmanager
def _reporting(job: Job) -> Iterator[None]:
    try:
        yield
    except (ClipcodecError, OSError) as error:
        tqdm.write(f"clipcodec: {job.source}: {error}", sys.stderr)


def _sum(tallies: Sequence[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))
