"""Writing a job's output, and deciding whether what is there already will do or may be replaced."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ...common.atomic_writes import writing_atomically
from ...common.errors import ClipcodecError
from ..bitstream.container import SUFFIX
from ..images.reading import holds_clc
from .conversions import Conversion
from .jobs import Job, Plan
from .ledger import Ledger, file_digest, stamp


class Outputs:
    """Sources are given as digests of their contents, or as stamps that were taken before they were read."""

    def __init__(self, plan: Plan, conversion: Conversion, force: bool) -> None:
        self._beside, self._is_one_file, self._force = plan.beside, plan.is_one_file, force
        self._conversion, self._ledger = conversion, Ledger(plan.tree)

    def is_untouched(self, job: Job) -> bool:
        """Tells, without reading them, that a job's files are as an earlier run of it left them."""
        with suppress(OSError):
            output = stamp([job.target])
            return self._ledger.vouches_for(self._settings(job), stamp(job.sources), job.target, output)
        return False

    def is_up_to_date(self, job: Job, source: bytes, stays_exact: Callable[[], bool]) -> bool:
        """Compares contents. Raises if there is something else at the target, which may not be replaced."""
        if not os.path.exists(target := job.target):
            return False
        if not os.path.isfile(target):
            raise ClipcodecError(f"{target} exists, and is not a file")
        output = file_digest(target)
        is_recorded = self._ledger.knows(target, output)
        settings = [self._settings(job)]
        if self._conversion.earlier_settings and not self._force:
            settings.append(self._conversion.earlier_settings)
        for one in settings:
            if not self._ledger.vouches_for(one, source, target, output):
                continue
            if is_recorded:
                return True
            # 0.5.0 and earlier versions wrote this, and coded even class maps with loss.
            if not stays_exact():
                self._ledger.record(one, source, target, output)
                return True
        is_ours = is_recorded or holds_clc(Path(target))
        if self._force and (is_ours or not self._beside):
            return False
        if is_ours:
            raise ClipcodecError(f"{target} exists: pass --force to replace it")
        raise ClipcodecError(f"{target} exists, and may be an original: choose another output with -o")

    def restamp(self, job: Job, source_stamp: bytes, source: bytes) -> None:
        """Spares the next run from reading an output that proved up to date, as after the tree was moved."""
        settings = self._settings(job)
        if self._ledger.vouches_for(settings, source, job.target, file_digest(job.target)):
            # A finished job needs no right to write.
            with suppress(OSError):
                self._ledger.record_stamps(settings, source_stamp, job.target)

    @contextmanager
    def writing(self, job: Job, source_stamp: bytes, source: bytes) -> Iterator[IO[bytes]]:
        """Gives the file to write to. It takes the target's place once the block has ended well."""
        # One image leaves no ledger, unless it could later be taken for an original.
        is_plain = self._is_one_file and job.kind == "image"
        is_recorded = not is_plain or (self._beside and not job.target.endswith(SUFFIX))
        with writing_atomically(Path(job.target)) as file:
            yield file
            if is_recorded:
                file.flush()
                self._ledger.record(self._settings(job), source, job.target, file_digest(file.name))
        if is_recorded:
            self._ledger.record_stamps(self._settings(job), source_stamp, job.target)

    def _settings(self, job: Job) -> str:
        return "copy" if job.kind == "copy" else self._conversion.settings
