"""Running a plan: sharing its jobs out, showing progress, and printing what became of them."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from ...common import processes
from ...common.atomic_writes import remove_partial_files
from ...common.errors import ClipcodecError
from .conversions import Conversion
from .converter import Converter, read_source
from .jobs import STANDARD, Job, Plan, folded
from .outcomes import FILES_AT_ONCE, Member, outcomes
from .shards import Converted
from .summary import Summary
from .tars import BYTES_AT_ONCE
from .workers import Workers

# Less work than this is done before the workers would have started.
FILES_FOR_WORKERS, SHARD_BYTES_FOR_WORKERS = 64, 2**21


def convert_all(plan: Plan, conversion: Conversion, force: bool) -> bool:
    """Carries out a plan, prints each failure and a summary, and returns whether nothing failed."""
    if plan.jobs and plan.jobs[0].target == STANDARD:
        (outcome,) = outcomes(conversion, [Member("", read_source(plan.jobs[0]))])
        if outcome.data is None or outcome.problem:
            raise ClipcodecError(outcome.problem)
        sys.stdout.buffer.write(outcome.data)
        return True
    converter, summary = Converter(plan, conversion, force), Summary()
    own, twins = _apart_from_twins(plan.jobs)
    own, twins = processes.own_share(own), [] if processes.rank() else twins
    hidden = True if processes.rank() else None
    with tqdm(total=len(own) + len(twins), unit="file", leave=False, delay=1, disable=hidden) as bar:
        for part in _parts(plan, converter, own, twins, conversion.runs_on_torch, bar):
            for problem in part.problems:
                tqdm.write(f"clipcodec: {problem}", sys.stderr)
            part.problems.clear()
            summary.add(part)
            bar.update(part.written + part.up_to_date + part.failed)
    with suppress(OSError):
        remove_partial_files([job.target for job in (*own, *twins)])
    total = Summary()
    for part in processes.gathered(summary):
        total.add(part)
    if not processes.rank():
        if not plan.is_one_file:
            print(total.of_many_files())
        elif not total.failed:
            print(total.of_one_file(plan.jobs[0].target))
    return not total.failed


def _parts(
    plan: Plan, converter: Converter, jobs: Sequence[Job], twins: Sequence[Job], on_torch: bool, bar: tqdm
) -> Iterator[Summary]:
    """Does the work, and yields what became of each part of it."""
    if not processes.rank():
        yield Summary(passed_over=+plan.passed_over)
        yield _failures(plan.failures)
        for folder in plan.empty_folders:
            Path(folder).mkdir(parents=True, exist_ok=True)
    pending = [job for job in jobs if not converter.outputs.is_untouched(job)]
    yield Summary(up_to_date=len(jobs) - len(pending))
    files = [job for job in pending if job.kind in ("image", "copy")]
    shards = [job for job in pending if job.kind in ("shard", "pack")]
    is_large = (
        sum(job.kind == "image" for job in files) >= FILES_FOR_WORKERS
        or sum(_size(path) for job in shards for path in job.sources) >= SHARD_BYTES_FOR_WORKERS
    )
    with Workers(converter, processes.usable_cores() if is_large and not on_torch else 1) as workers:

        def members(runs: Iterable[list[Member]]) -> Iterator[Converted]:
            done = 0
            for images, part in workers.map(Converter.members, runs):
                bar.set_postfix(images=(done := done + len(images)), refresh=False)
                bar.update(0)
                yield images, part

        yield from workers.map(Converter.files, _runs(files))
        yield from (converter.shard(job, members) for job in shards)
        first_of: dict[str, str] = {}
        for job in twins:
            first = first_of.setdefault(folded(job.target), job.target)
            if first != job.target and _are_one_file(first, job.target):
                advice = "rename one of their inputs"
                yield _failures(
                    [(job.source, f"{job.target} and {first} are one file on this disk: {advice}")]
                )
            else:
                yield converter.shard(job, members) if job.kind == "shard" else converter.files([job])


def _apart_from_twins(jobs: Sequence[Job]) -> tuple[list[Job], list[Job]]:
    """Twins have outputs that some disks take for one file, so they go one after the other."""
    counts = Counter(hash(folded(job.target)) for job in jobs)
    single, twins = [], []
    for job in jobs:
        (twins if counts[hash(folded(job.target))] > 1 else single).append(job)
    return single, twins


def _are_one_file(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def _failures(failures: Iterable[tuple[str, str]]) -> Summary:
    summary = Summary()
    for source, reason in failures:
        summary.fail(source, reason)
    return summary


def _size(path: str) -> int:
    with suppress(OSError):
        return os.path.getsize(path)
    return 0


def _runs(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Cuts jobs into a worker's portions. Large files go first, so that no worker ends alone on one."""
    run, size = [], 0
    for job in sorted(jobs, key=lambda job: _size(job.source) < BYTES_AT_ONCE // 4):
        run.append(job)
        size += _size(job.source)
        if len(run) == FILES_AT_ONCE or size >= BYTES_AT_ONCE // 2:
            yield run
            run, size = [], 0
    yield run
