"""Where each input's output goes. Paths are plain strings here, since a job may have millions."""

import os
import sys
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from ...common.errors import ClipcodecError
from ...common.walking import EMPTY, Entry, walk
from ..bitstream.container import SUFFIX
from ..images.reading import IMAGE_SUFFIXES, compressed_twins, holds_clc, is_image_name
from . import ledger
from .shards import PARQUET, SHARD_SUFFIXES

STANDARD = "-"
Kind = Literal["image", "copy", "shard", "pack"]


class Job(NamedTuple):
    """One input and its output. To `pack` a tar, the input is a folder, and `files` are some of it.

    `is_named` says that the target's very name is given, and so its format.
    """

    source: str
    target: str
    kind: Kind = "image"
    is_named: bool = False
    files: Sequence[str] = ()

    @property
    def sources(self) -> Sequence[str]:
        return self.files or [self.source]


@dataclass
class Plan:
    """Every input is in `jobs`, `passed_over` or `failures`. `beside` says that the user named no output.

    `tree` is the output folder, if files keep their names there, and `empty_folders` are its empty ones.
    """

    jobs: list[Job] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    failures: list[tuple[str, str]] = field(default_factory=list)
    is_one_file: bool = True
    beside: bool = False
    tree: str | None = None
    empty_folders: list[str] = field(default_factory=list)


def plan_compression(inputs: Sequence[Path], output: str | None, drop_in: bool) -> Plan:
    """Plans `.clc` files beside the inputs or mirrored under `output`, or else a drop-in tree there."""
    if drop_in and not output and Path(STANDARD) not in inputs:
        raise ClipcodecError("a drop-in file keeps its name, so give an output with -o")
    return _plan(inputs, output, IMAGE_SUFFIXES, SUFFIX, drop_in)


def plan_decompression(inputs: Sequence[Path], output: str | None) -> Plan:
    """Plans PNG files. A drop-in tree, which has `.clc` files under other names, keeps its names."""
    is_drop_in = any(_is_drop_in(path) for given in inputs for path in _files_of(given))
    if is_drop_in and not output:
        raise ClipcodecError("drop-in files keep their names, so give an output with -o")
    return _plan(inputs, output, frozenset([SUFFIX]), ".png", is_drop_in)


def plan_packing(inputs: Sequence[Path], output: str | None, samples: int) -> Plan:
    """Plans tars of so many samples each. A sample is the files that share a name up to its first dot."""
    if len(inputs) > 1 or not inputs[0].is_dir() or output in (None, STANDARD):
        raise ClipcodecError("--pack takes one folder, and with -o another for the tars")
    assert output is not None
    root, plan = str(inputs[0]), Plan(is_one_file=False)
    paths = [str(entry.path) for entry in _wanted(inputs[0], output, None, plan, hidden=False)]

    def place(path: str) -> tuple[int, str]:
        """By a hash, so that each tar has a mix of the classes."""
        folder, name = os.path.split(path[len(root) :] if root != "." else os.sep + path)
        key = f"{folder}/{name.partition('.')[0]}"
        return zlib.crc32(os.fsencode(key)), key

    every = [list(files) for _, files in groupby(sorted(paths, key=place), place)]
    starts = range(0, len(every), samples)
    for number, start in enumerate(starts):
        target = os.path.join(output, f"{number:05}-of-{len(starts):05}.tar")
        files = [path for sample in every[start : start + samples] for path in sample]
        plan.jobs.append(Job(root, target, "pack", True, files))
    if others := {path.name for path in Path(output).glob("*-of-*.tar")} - {
        Path(x.target).name for x in plan.jobs
    }:
        raise ClipcodecError(
            f"{output} has {min(others)}, of another packing: delete those, or give a new folder"
        )
    return plan


def folded(path: str) -> str:
    """Returns a key that is equal for names that macOS or Windows takes for the same."""
    return unicodedata.normalize("NFC", path).casefold()


def _files_of(given: Path) -> Iterable[Path]:
    if not given.is_dir():
        return [given] if given.is_file() else []
    return (entry.path for entry in walk(given, IMAGE_SUFFIXES) if entry.is_wanted)


def _is_drop_in(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES - {SUFFIX} and holds_clc(path)


def _is_shard(name: str) -> bool:
    return name.lower().endswith(SHARD_SUFFIXES)


def _plan(
    inputs: Sequence[Path], output: str | None, reads: frozenset[str], writes: str, drop_in: bool
) -> Plan:
    if Path(STANDARD) in inputs or output == STANDARD:
        if (
            len(inputs) > 1
            or inputs[0].is_dir()
            or Path(output or STANDARD).is_dir()
            or _is_shard(inputs[0].name)
        ):
            raise ClipcodecError("- stands for one image, and goes with one image")
        return Plan([Job(str(inputs[0]), output or STANDARD, is_named=output not in (None, STANDARD))])
    plan = Plan(is_one_file=len(inputs) == 1 and not inputs[0].is_dir(), beside=not output)
    jobs = [job for given in inputs for job in _mirrored(given, output, reads, drop_in, plan)]
    if not drop_in and writes == SUFFIX:
        jobs = _without_earlier_outputs(jobs, plan)
    _give_suffix(jobs, writes, only_to_clc=drop_in and writes != SUFFIX, to_none=drop_in and writes == SUFFIX)
    if output and Path(output).suffix and not output.endswith(("/", os.sep)) and not Path(output).is_dir():
        if plan.is_one_file:
            jobs = [_to_named_file(jobs[0], output)]
        elif Path(output).suffix.lower() == writes or _is_shard(output):
            raise ClipcodecError(f"{output} is one file: give a folder for several inputs")
    plan.jobs = list(_without_clashes(jobs, plan))
    plan.tree = output if drop_in and not plan.is_one_file else None
    return plan


def _to_named_file(job: Job, output: str) -> Job:
    kinds = {(_is_shard(name), name.lower().endswith(PARQUET)) for name in (job.source, output)}
    if len(kinds) > 1:
        raise ClipcodecError(
            f"{job.source} cannot become {output}: a tar gives a tar, and Parquet gives Parquet"
        )
    return job._replace(target=output, is_named=True)


def _mirrored(
    given: Path, output: str | None, reads: frozenset[str], drop_in: bool, plan: Plan
) -> Iterator[Job]:
    """The targets still have their sources' suffixes."""
    if not given.exists():
        raise ClipcodecError(f"{given}: no such file or folder")
    if not given.is_dir():
        if _is_shard(given.name) and not output:
            raise ClipcodecError("a shard keeps its name, so give an output with -o")
        kind = "shard" if _is_shard(given.name) else "image"
        yield Job(str(given), str(Path(output or given.parent, given.name)), kind)
        return
    is_in_place = not output or Path(output).resolve() == given.resolve()
    if drop_in and is_in_place:
        raise ClipcodecError(f"{given} is an input, and is never overwritten: give another folder with -o")
    suffixes = reads if is_in_place else reads | set(SHARD_SUFFIXES)
    depth = len(given.parts)
    for entry in _wanted(given, None if is_in_place else output, None if drop_in else suffixes, plan):
        inner, name = entry.path.parts[depth:], entry.path.name
        target = os.path.join(Path(output or given), *inner).removeprefix(f".{os.sep}")
        if entry.passed_over == EMPTY:
            plan.empty_folders.append(target)
        elif any(part.startswith(".") for part in inner) or not (is_image_name(name) or _is_shard(name)):
            yield Job(str(entry.path), target, "copy")
        else:
            yield Job(str(entry.path), target, "shard" if _is_shard(name) else "image")


def _wanted(
    folder: Path, output: str | None, suffixes: frozenset[str] | None, plan: Plan, hidden: bool = True
) -> Iterator[Entry]:
    """The files to convert or copy, and a whole tree's empty folders. The plan notes the rest."""
    inside = output and Path(output).resolve().is_relative_to(folder.resolve())
    outputs = (folder / Path(output or "").resolve().relative_to(folder.resolve())).parts if inside else None
    has_work = False
    for entry in walk(folder, suffixes):
        # The ledger is ours, and none of the user's files.
        if entry.path.name == ledger.NAME:
            continue
        if outputs and entry.path.parts[: len(outputs)] == outputs:
            plan.passed_over["in the output folder"] += entry.passed_over != EMPTY
        elif entry.error:
            plan.failures.append((str(entry.path), entry.error))
            has_work = True
        elif entry.passed_over == EMPTY:
            yield from [entry] if hidden else []
        elif entry.passed_over:
            plan.passed_over[entry.passed_over] += 1
        elif not hidden and _is_hidden(entry.path, folder):
            plan.passed_over["hidden"] += 1
        else:
            has_work = True
            yield entry
    if not has_work:
        raise ClipcodecError(f"{folder}: nothing to convert in this folder")


def _is_hidden(path: Path, folder: Path) -> bool:
    return any(part.startswith(".") for part in path.parts[len(folder.parts) :])


def _without_earlier_outputs(jobs: list[Job], plan: Plan) -> list[Job]:
    """A `.clc` file is an input too, unless it lies beside its original or would be its own output."""
    if plan.is_one_file:
        return jobs
    twins = compressed_twins(job.source for job in jobs)

    def is_earlier(job: Job) -> bool:
        return job.source.lower().endswith(SUFFIX) and (
            job.source in twins or _is_same(job.source, job.target)
        )

    kept = [job for job in jobs if not is_earlier(job)]
    if len(kept) < len(jobs):
        plan.passed_over["compressed already"] += len(jobs) - len(kept)
    return kept


def _is_same(source: str, target: str) -> bool:
    return _identity(source) == _identity(target)


def _give_suffix(jobs: list[Job], suffix: str, only_to_clc: bool, to_none: bool) -> None:
    """`1.jpg` becomes `1.clc`, or `1.jpg.clc` if it lies beside a `1.png`. The others' names are final."""
    first_suffix: dict[int, str] = {}
    shared = set()
    for job in jobs:
        stem, old = os.path.splitext(job.target)
        if job.kind == "image" and first_suffix.setdefault(hash(folded(stem)), sys.intern(old)) != old:
            shared.add(folded(stem))
    for index, job in enumerate(jobs):
        stem, old = os.path.splitext(job.target)
        if job.kind != "image" or to_none or (only_to_clc and old.lower() != SUFFIX):
            jobs[index] = job._replace(is_named=True)
        else:
            keeps_old = folded(stem) in shared and old.lower() != SUFFIX
            jobs[index] = job._replace(target=(job.target if keeps_old else stem) + suffix)


def _without_clashes(jobs: Sequence[Job], plan: Plan) -> Iterator[Job]:
    sources = {_identity(job.source) for job in jobs} - {None}
    real_folder = cache(os.path.realpath)
    by_target: dict[str, dict[str, Job]] = {}
    for job in jobs:
        if _identity(job.target) in sources:
            plan.failures.append((job.source, f"{job.target} is an input, and is never overwritten"))
            continue
        folder, name = os.path.split(job.target)
        first = by_target.setdefault(real_folder(folder), {}).setdefault(name, job)
        if first is job:
            yield job
        elif _is_same(first.source, job.source):
            plan.passed_over["reached twice"] += 1
        else:
            advice = "rename one, or give them different outputs"
            plan.failures.append((job.source, f"{first.source} becomes {job.target} too: {advice}"))


def _identity(path: str) -> int | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino << 64 | status.st_dev
