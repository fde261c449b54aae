"""Converting many files, going on past a bad one, and replacing no original."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ...common import processes
from ...common.atomic_writes import remove_partial_files, write_atomically
from ...common.errors import ClipcodecError
from ..bitstream.container import MAGIC
from .conversions import Conversion, Opened
from .jobs import STANDARD, Job, Plan, folded
from .ledger import Ledger
from .summary import Summary

# So many are opened before any is coded, so that those of one size can be coded together.
FILES_AT_ONCE, PIXELS_AT_ONCE = 64, 4_000_000


class _Pending(NamedTuple):
    job: Job
    source: bytes
    opened: Opened


def convert_all(plan: Plan, conversion: Conversion, force: bool) -> bool:
    """Carries out a plan, prints each failure and a summary, and returns whether nothing failed."""
    if plan.jobs and plan.jobs[0].target == STANDARD:
        source = plan.jobs[0].read()
        opened = conversion.open(source, conversion.target(source, plan.jobs[0]))
        sys.stdout.buffer.write(next(conversion.outputs([opened])))
        return True
    converter = _Converter(plan, conversion, force)
    for entry in processes.own_share(plan.left_out):
        if entry.error:
            converter.fail(entry.path, entry.error)
        else:
            converter.summary.passed_over[entry.passed_over] += 1
    own = processes.own_share(plan.jobs)
    bar = tqdm(own, unit="file", leave=False, delay=1, disable=True if processes.rank() else None)
    for group in converter.groups(bar):
        converter.finish(group)
    with suppress(OSError):
        remove_partial_files(converter.targets)
    summary = sum(processes.gathered(converter.summary), Summary())
    if not processes.rank():
        if not plan.is_one_file:
            print(summary.of_many_files())
        elif not summary.failed:
            print(summary.of_one_file(converter.targets[0]))
    return not summary.failed


class _Converter:
    def __init__(self, plan: Plan, conversion: Conversion, force: bool) -> None:
        self._plan, self._conversion, self._force = plan, conversion, force
        self._ledger = Ledger()
        self._done: dict[str, Path] = {}
        self.targets: list[Path] = []
        self.summary = Summary()

    def groups(self, jobs: Iterable[Job]) -> Iterator[list[_Pending]]:
        """The jobs that are still to do, opened."""
        group: list[_Pending] = []
        for job in jobs:
            with self._reporting(job):
                source = job.read()
                job = job._replace(target=self._conversion.target(source, job))
                self.targets.append(job.target)
                if self._is_up_to_date(job.target, source):
                    self._done[folded(job.target)] = job.target
                    self.summary.up_to_date += 1
                else:
                    group.append(_Pending(job, source, self._conversion.open(source, job.target)))
            if len(group) == FILES_AT_ONCE or sum(one.opened.pixels for one in group) >= PIXELS_AT_ONCE:
                yield group
                group.clear()
        yield group

    def finish(self, group: Sequence[_Pending]) -> None:
        left = deque(group)
        if len(group) > 1:
            with suppress(Exception):
                for data in self._conversion.outputs([one.opened for one in group]):
                    self._write(left[0], data)
                    left.popleft()
        # After a failure the rest go one by one, which names the file at fault and spares the others.
        for one in left:
            with self._reporting(one.job):
                self._write(one, next(self._conversion.outputs([one.opened])))

    def fail(self, source: Path, reason: object) -> None:
        self.summary.failed += 1
        tqdm.write(f"clipcodec: {source}: {reason}", sys.stderr)

    @contextmanager
    def _reporting(self, job: Job) -> Iterator[None]:
        try:
            yield
        except (ClipcodecError, OSError) as error:
            self.fail(job.source, error)
        # Whatever one file makes a library raise, the others are still converted.
        except Exception as error:
            self.fail(job.source, repr(error))

    def _is_up_to_date(self, target: Path, source: bytes) -> bool:
        """Raises if there is something else at `target`, which may not be replaced."""
        if not target.exists():
            return False
        self._check_is_not_done(target)
        if not target.is_file():
            raise ClipcodecError(f"{target} exists, and is not a file")
        output = target.read_bytes()
        is_recorded = self._ledger.knows(target, output)
        settings = [self._conversion.settings]
        if self._conversion.earlier_settings and not self._force:
            settings.append(self._conversion.earlier_settings)
        for one in settings:
            if not self._ledger.vouches_for(one, source, target, output):
                continue
            if is_recorded:
                return True
            # 0.5.0 and earlier versions wrote this, and coded even class maps with loss.
            if not self._conversion.open(source, target).exact:
                self._ledger.record(one, source, target, output)
                return True
        is_ours = is_recorded or output.startswith(MAGIC)
        if self._force and (is_ours or not self._plan.beside):
            return False
        if is_ours:
            raise ClipcodecError(f"{target} exists: pass --force to replace it")
        raise ClipcodecError(f"{target} exists, and may be an original: choose another output with -o")

    def _check_is_not_done(self, target: Path) -> None:
        twin = self._done.get(folded(target))
        if twin and target.exists() and target.samefile(twin):
            raise ClipcodecError(f"{target} and {twin} are one file on this disk: rename one of their inputs")

    def _write(self, one: _Pending, data: bytes) -> None:
        target = one.job.target
        self._check_is_not_done(target)
        # One file leaves no ledger, unless it is an image that could later be taken for an original.
        if not self._plan.is_one_file or (self._plan.beside and not data.startswith(MAGIC)):
            self._ledger.record(self._conversion.settings, one.source, target, data)
        write_atomically(target, data)
        self._done[folded(target)] = target
        self.summary.written += 1
        self.summary.bytes_before += len(one.source)
        self.summary.bytes_after += len(data)
        if one.opened.exact:
            self.summary.exact.append(target)
