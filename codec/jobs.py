"""Where each input's output goes."""

import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ..checkpoints.errors import ClipcodecError
from .files import files_under

STANDARD = Path("-")


class Job(NamedTuple):
    source: Path
    target: Path

    def read(self) -> bytes:
        return sys.stdin.buffer.read() if self.source == STANDARD else self.source.read_bytes()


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
