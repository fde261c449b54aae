"""Where each input's output goes."""

import os
import sys
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ...common.errors import ClipcodecError
from ...common.walking import Entry, walk

STANDARD = Path("-")


class Job(NamedTuple):
    """One input and its output.

    `is_named` says that the user gave the target's very name, and so its format.
    """

    source: Path
    target: Path
    is_named: bool = False

    def read(self) -> bytes:
        """Returns the input's bytes."""
        return sys.stdin.buffer.read() if self.source == STANDARD else self.source.read_bytes()


class Plan(NamedTuple):
    """Every input is in `jobs` or `left_out`. `beside` says that the user named no output."""

    jobs: Sequence[Job]
    left_out: Sequence[Entry] = ()
    is_one_file: bool = True
    beside: bool = False


def plan(inputs: Sequence[Path], output: str | None, reads: Collection[str], writes: str) -> Plan:
    """Puts outputs beside their inputs, or mirrors them under `output`. `reads` and `writes` are suffixes."""
    if STANDARD in inputs or output == "-":
        if len(inputs) > 1 or inputs[0].is_dir() or Path(output or STANDARD).is_dir():
            raise ClipcodecError("- stands for one file, and goes with one file")
        return Plan([Job(inputs[0], Path(output or STANDARD), is_named=output not in (None, "-"))])
    jobs, left_out = _mirrored(inputs, output, reads)
    jobs = _with_suffix(jobs, writes)
    is_one_file = len(inputs) == 1 and not inputs[0].is_dir()
    if output and Path(output).suffix and not output.endswith(("/", os.sep)) and not Path(output).is_dir():
        if is_one_file:
            jobs = [Job(inputs[0], Path(output), is_named=True)]
        elif Path(output).suffix.lower() == writes:
            raise ClipcodecError(f"{output} is one file: give a folder for several inputs")
    jobs, clashes = _without_clashes(jobs)
    return Plan(jobs, left_out + clashes, is_one_file, beside=not output)


def folded(path: Path) -> str:
    """Returns a key that is equal for names that macOS or Windows takes for the same."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _mirrored(
    inputs: Sequence[Path], output: str | None, reads: Collection[str]
) -> tuple[list[Job], list[Entry]]:
    """The targets still have their sources' suffixes."""
    jobs, left_out = [], []
    for given in inputs:
        if not given.exists():
            raise ClipcodecError(f"{given}: no such file or folder")
        root, entries = (given, walk(given, reads)) if given.is_dir() else (given.parent, [Entry(given)])
        if all(entry.passed_over for entry in entries):
            raise ClipcodecError(f"{given}: nothing to convert in this folder")
        for entry in entries:
            if entry.passed_over or entry.error:
                left_out.append(entry)
            else:
                jobs.append(Job(entry.path, Path(output or root, entry.path.relative_to(root))))
    return jobs, left_out


def _with_suffix(jobs: Sequence[Job], suffix: str) -> list[Job]:
    """`1.jpg` becomes `1.clc`, or `1.jpg.clc` if it lies beside a `1.png`."""
    names = {(folded(job.target.with_suffix("")), job.target.suffix) for job in jobs}
    stems = Counter(stem for stem, _ in names)
    renamed = []
    for job in jobs:
        shares_stem = stems[folded(job.target.with_suffix(""))] > 1 and job.target.suffix.lower() != ".clc"
        target = Path(f"{job.target}{suffix}") if shares_stem else job.target.with_suffix(suffix)
        renamed.append(job._replace(target=target))
    return renamed


def _without_clashes(jobs: Sequence[Job]) -> tuple[list[Job], list[Entry]]:
    sources = {_identity(job.source) for job in jobs} - {None}
    by_target: dict[Path, Job] = {}
    clashes = []
    for job in jobs:
        if _identity(job.target) in sources:
            clashes.append(Entry(job.source, error=f"{job.target} is an input, and is never overwritten"))
            continue
        first = by_target.setdefault(Path(os.path.realpath(job.target.parent), job.target.name), job)
        if first is job:
            continue
        if _identity(first.source) == _identity(job.source):
            clashes.append(Entry(job.source, passed_over="reached twice"))
        else:
            advice = "rename one, or give them different outputs"
            clashes.append(Entry(job.source, error=f"{first.source} becomes {job.target} too: {advice}"))
    return list(by_target.values()), clashes


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
