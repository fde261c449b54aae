"""Converting many files: where each output goes, and going on past a bad one."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..checkpoints.errors import ClipcodecError
from . import processes
from .files import files_under, remove_partial_files, write_atomically
from .ledger import Ledger

STANDARD = Path("-")


class Job(NamedTuple):
    source: Path
    target: Path

    def read(self) -> bytes:
        return sys.stdin.buffer.read() if self.source == STANDARD else self.source.read_bytes()


# From an input's bytes, and its output's path, to the output's bytes.
Conversion = Callable[[bytes, Path], bytes]


def plan(inputs: Sequence[Path], output: str | None, reads: Collection[str], writes: str) -> list[Job]:
    """Outputs lie beside their inputs, or mirror them under `output`. Clashes are caught before any work."""
    if STANDARD in inputs or output == "-":
        if len(inputs) > 1 or inputs[0].is_dir() or Path(output or STANDARD).is_dir():
            raise ClipcodecError("- stands for one file, and goes with one file")
        return [Job(inputs[0], Path(output or STANDARD))]
    jobs: list[Job] = []
    for given in inputs:
        if not given.exists():
            raise ClipcodecError(f"{given}: no such file or folder")
        root, sources = (given, files_under(given, reads)) if given.is_dir() else (given.parent, [given])
        if not sources:
            raise ClipcodecError(f"{given}: nothing to convert in this folder")
        jobs += [
            Job(path, Path(output or root, path.relative_to(root)).with_suffix(writes)) for path in sources
        ]
    if output and Path(output).suffix and not output.endswith(("/", os.sep)) and not Path(output).is_dir():
        if len(inputs) == 1 and not inputs[0].is_dir():
            jobs = [Job(inputs[0], Path(output))]
        elif Path(output).suffix.lower() == writes:
            raise ClipcodecError(f"{output} is one file: give a folder for several inputs")
    return _without_clashes(jobs)


def _without_clashes(jobs: Sequence[Job]) -> list[Job]:
    sources = {_identity(job.source) for job in jobs}
    by_target: dict[Path, Job] = {}
    for job in jobs:
        if job.target.exists() and _identity(job.target) in sources:
            raise ClipcodecError(f"{job.target} is an input, and is never overwritten")
        first = by_target.setdefault(job.target.resolve(), job)
        if first is not job and first.source.resolve() != job.source.resolve():
            raise ClipcodecError(f"{first.source} and {job.source} would both become {job.target}")
    return list(by_target.values())


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat() if path.exists() else path.lstat()
    return status.st_dev, status.st_ino


class Tally(NamedTuple):
    written: int = 0
    current: int = 0
    bytes_before: int = 0
    bytes_after: int = 0


def convert_all(jobs: Sequence[Job], convert: Conversion, settings: str, force: bool) -> bool:
    """Reports each failure in one line. Returns whether there was none.

    `settings` names all that an output depends on, beside its input.
    """
    if jobs[0].target == STANDARD:
        sys.stdout.buffer.write(convert(jobs[0].read(), STANDARD))
        return True
    ledger, tallies = Ledger(settings) if len(jobs) > 1 else None, [Tally()]
    own = processes.own_share(jobs)
    for job in tqdm(own, unit="file", leave=False, delay=1, disable=True if processes.rank() else None):
        try:
            tallies.append(_convert(job, convert, ledger, force))
        except (ClipcodecError, OSError) as error:
            tqdm.write(f"clipcodec: {job.source}: {error}", sys.stderr)
    remove_partial_files([job.target for job in own])
    total = _sum(processes.gathered(_sum(tallies)))
    if not processes.rank() and (total.written or total.current):
        what = jobs[0].target if len(jobs) == 1 else f"{total.written} of {len(jobs)} files"
        sizes = f": {total.bytes_before:,} bytes became {total.bytes_after:,}" * bool(total.written)
        print(f"wrote {what}{sizes}" + f"; {total.current} were up to date" * bool(total.current))
    return total.written + total.current == len(jobs)


def _convert(job: Job, convert: Conversion, ledger: Ledger | None, force: bool) -> Tally:
    source = job.read()
    if job.target.exists():
        if ledger and ledger.vouches_for(source, job.target):
            return Tally(current=1)
        if not force:
            raise ClipcodecError(f"{job.target} exists: pass --force to replace it")
    data = convert(source, job.target)
    if ledger:
        ledger.record(source, job.target, data)
    write_atomically(job.target, data)
    return Tally(1, 0, len(source), len(data))


def _sum(tallies: Sequence[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))
