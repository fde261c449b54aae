"""Carrying out jobs, going on past a bad one."""

import os
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ...common.errors import ClipcodecError
from . import shards
from .conversions import Conversion
from .jobs import STANDARD, Job, Plan
from .ledger import digest, file_digest, stamp
from .outcomes import Member, Outcome, outcomes, reason
from .outputs import Outputs
from .summary import Summary
from .tars import file_entries, write_tar


def read_source(job: Job) -> bytes:
    """Returns the bytes of an image job's input."""
    return sys.stdin.buffer.read() if job.source == STANDARD else Path(job.source).read_bytes()


@contextmanager
def _reporting(job: Job, summary: Summary) -> Iterator[None]:
    try:
        yield
    # Whatever one file makes a library raise, the others are still converted.
    except Exception as error:
        summary.fail(job.source, reason(error))


class Converter:
    """All that a worker needs to carry out any of a plan's jobs."""

    def __init__(self, plan: Plan, conversion: Conversion, force: bool) -> None:
        self.outputs, self._conversion = Outputs(plan, conversion, force), conversion
        self._for_members = conversion.keeping_names()

    def files(self, jobs: Sequence[Job]) -> Summary:
        """Converts images and copies other files."""
        summary, waiting = Summary(), deque[tuple[Job, bytes, bytes]]()

        def members() -> Iterator[Member]:
            for job in jobs:
                with _reporting(job, summary):
                    if job.kind == "copy":
                        self._stream(job, summary, lambda target, job=job: _copy(job.source, target, summary))
                    elif pending := self._image_to_convert(job, summary):
                        waiting.append(pending)
                        yield Member(pending[0].target, pending[2])

        for outcome in outcomes(self._conversion, members()):
            with _reporting(waiting[0][0], summary):
                self._write_image(*waiting.popleft(), outcome, summary)
        return summary

    def shard(self, job: Job, mapper: shards.Mapper) -> Summary:
        """Writes a shard. `mapper` gives `members` of its images, in this process or in others."""
        summary = Summary()

        def write(target: IO[bytes]) -> None:
            convert = shards.counting(mapper, within := Summary(), job.source)
            if job.kind == "pack":
                write_tar(file_entries(job.files, job.source), target, False, convert)
            else:
                with open(job.source, "rb") as source:
                    shards.rewrite_shard(source, target, job.target, convert)
            summary.add(within)

        with _reporting(job, summary):
            self._stream(job, summary, write)
        return summary

    def members(self, members: list[Member]) -> shards.Converted:
        """Converts some of a shard's images."""
        return shards.converted(self._for_members, members)

    def _image_to_convert(self, job: Job, summary: Summary) -> tuple[Job, bytes, bytes] | None:
        """The job with its final target, its input's stamp and its input, unless it is up to date."""
        # Finding out again that no quality keeps an answer would take as long as it did at first.
        if self._conversion.may_give_up and (copy := _as_a_copy(job)) and self.outputs.is_untouched(copy):
            summary.up_to_date += 1
            return None
        source_stamp = b"" if job.source == STANDARD else stamp([job.source])
        source = read_source(job)
        if not job.is_named and (suffix := self._conversion.suffix(source)):
            job = job._replace(target=os.path.splitext(job.target)[0] + suffix)
        if not self.outputs.is_up_to_date(
            job, digest(source), lambda: self._conversion.open(source, job.target).exact
        ):
            return job, source_stamp, source
        self.outputs.restamp(job, source_stamp, digest(source))
        summary.up_to_date += 1
        return None

    def _write_image(
        self, job: Job, source_stamp: bytes, source: bytes, outcome: Outcome, summary: Summary
    ) -> None:
        if outcome.data is None:
            raise ClipcodecError(outcome.problem)
        data, is_there = outcome.data, False
        if outcome.unkept and len(data) > len(source) and (copy := _as_a_copy(job)):
            is_there = os.path.isfile(copy.target) and file_digest(copy.target) == digest(source)
            # Another file of that name is not ours to replace.
            if is_there or not os.path.lexists(copy.target):
                job, data = copy, source
                outcome = outcome._replace(exact=False, copied="that would not get smaller")
        if not is_there:
            with self.outputs.writing(job, source_stamp, digest(source)) as file:
                file.write(data)
        summary.count_written([len(source)], len(data))
        summary.note(job.source, job.target, outcome)

    def _stream(self, job: Job, summary: Summary, write: Callable[[IO[bytes]], None]) -> None:
        """For a file that need not fit in memory."""
        source_stamp, source = stamp(job.sources), _digest_of(job)
        if self.outputs.is_up_to_date(job, source, lambda: False):
            self.outputs.restamp(job, source_stamp, source)
            summary.up_to_date += 1
            return
        with self.outputs.writing(job, source_stamp, source) as file:
            write(file)
        summary.count_written([os.path.getsize(path) for path in job.sources], os.path.getsize(job.target))


def _as_a_copy(job: Job) -> Job | None:
    """The job that leaves an image as it was, under its own name, unless its output is named or taken."""
    if job.is_named or STANDARD in (job.source, job.target) or os.path.exists(job.target):
        return None
    return job._replace(target=os.path.join(os.path.dirname(job.target), os.path.basename(job.source)))


def _digest_of(job: Job) -> bytes:
    names = (os.fsencode(os.path.relpath(path, job.source)) for path in job.sources)
    return digest(b"".join(name + file_digest(path) for name, path in zip(names, job.sources, strict=True)))


def _copy(source: str, target: IO[bytes], summary: Summary) -> None:
    # First, so that it is never open to more people than it was.
    shutil.copymode(source, target.name)
    with open(source, "rb") as file:
        shutil.copyfileobj(file, target)
    summary.copied["other files"] += 1
