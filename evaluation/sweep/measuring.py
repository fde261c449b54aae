"""Coding a dataset with each codec at each quality, and measuring every task on the result."""

import base64
import io
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from tqdm import tqdm

from ...common import processes
from ...common.disk_blocks import on_disk
from ...common.errors import ClipcodecError
from ..cache import Cache, content_key, file_digest
from ..codecs import LearnedCodec, Uncompressed
from ..codecs.interface import Quality
from ..datasets import Dataset, Sample
from ..judges.judge import as_batch
from ..results.curves import Curve, Example, Point, Setting
from ..results.merging import add_curve, check_has_room
from ..tasks.task import Task
from .judging import Contender, Job, Judging
from .storage import Lossless, compressed_on_disk, lossless_part

EXAMPLES, EXAMPLE_BPP, EXAMPLE_SIDE = 2, 0.12, 448
# Raise this when any file comes to be read as other pixels, so that its cached results are not reused.
READING_VERSION = 2
ORIGINALS = Contender(Uncompressed.name, Uncompressed(), Uncompressed.qualities)


@contextmanager
def sweep(dataset: Dataset, tasks: Sequence[Task[Any]], folder: Path, workers: int = 1) -> Iterator["Sweep"]:
    """Opens a results folder for one set. So many `workers` take an image each."""
    if len({task.name for task in tasks}) < len(tasks):
        raise ClipcodecError("two of the judges have the same name")
    notes = [*dataset.notes, *(note for task in tasks for note in task.notes)]
    setting = Setting(
        dataset=dataset.name,
        protocol=dataset.protocol,
        images=len(dataset.samples),
        digest=dataset.digest,
        tasks={},
        notes=notes,
    )
    # A crop's size says nothing about what the whole file would take.
    if not dataset.view:
        sizes = [sample.path.stat().st_size for sample in dataset.samples]
        setting.source_bytes, setting.disk_bytes = sum(sizes), on_disk(sizes)
    check_has_room(folder, setting)
    for note in notes:
        tell(note)
    with closing(Cache(folder)) as cache:
        yield Sweep(dataset, tasks, setting, folder, cache, workers)


def tell(note: str) -> None:
    """Prints a note once, however many processes there are."""
    if not processes.rank():
        print(f"note: {note}", file=sys.stderr)


class Sweep:
    """Measures codecs on one set. Only what its cache lacks is computed."""

    def __init__(
        self,
        dataset: Dataset,
        tasks: Sequence[Task[Any]],
        setting: Setting,
        folder: Path,
        results: Cache,
        workers: int,
    ) -> None:
        self.dataset, self.tasks, self.setting = dataset, tasks, setting
        self._folder, self._cache, self._workers = folder, results, workers
        self.judging = Judging(dataset, tasks)
        self.failures = self.judging.failures
        self._images = [self._image_key(sample) for sample in dataset.samples]
        self._targets = [sample.target_digest() for sample in dataset.samples]
        self._versions: dict[str, str] = {}
        self._measured: set[tuple[str, Quality]] = set()

    def _image_key(self, sample: Sample) -> str:
        facts = self.dataset.labels, self.dataset.protocol, sample.frame
        return content_key(file_digest(sample.path), READING_VERSION, *facts)

    def _version(self, contender: Contender) -> str:
        if contender.name not in self._versions:
            shrunk = f", at a short side of {contender.short_side}" if contender.short_side else ""
            self._versions[contender.name] = contender.codec.version + shrunk
        return self._versions[contender.name]

    def _key(self, sample: int, contender: Contender, quality: Quality, task: Task[Any] | None = None) -> str:
        """Of a coding's size, or of a task's evidence on it."""
        judge = None
        if task:
            judge = task.name, task.version, self._targets[sample] if task.labelled else False
        return content_key(self._images[sample], self._version(contender), quality, judge)

    def _tasks_for(self, contender: Contender) -> dict[int, Task[Any]]:
        return {
            index: task
            for index, task in enumerate(self.tasks)
            if task.takes_small or not contender.short_side
        }

    def side_by_side(self, work: Callable[..., Any], arguments: Iterable[tuple]) -> Iterator[Any]:
        """Calls `work` in the workers' threads, and yields its results in order."""
        threads = Parallel(self._workers, backend="threading", return_as="generator", batch_size=1)  # pyright: ignore[reportArgumentType]
        return iter(threads(delayed(work)(*some) for some in arguments))

    def measure(self, contenders: Sequence[Contender], label: str = "") -> None:
        """Codes and judges every image at each contender's qualities. A codec that fails joins `failures`."""
        work = {}
        for sample in processes.own_share(range(len(self._images))):
            jobs = (self._job(sample, one, quality) for one in contenders for quality in one.qualities)
            if missing := list(filter(None, jobs)):
                work[sample] = missing
        total = sum(map(len, work.values()))
        with tqdm(
            desc=label or self.dataset.name,
            total=total,
            unit="image",
            smoothing=0.05,
            leave=not label,
            disable=None if total and not processes.rank() else True,
        ) as bar:
            arguments = ((self.dataset.samples[sample], jobs) for sample, jobs in work.items())
            for sample, results in zip(work, self.side_by_side(self.judging.results, arguments), strict=True):
                found = {}
                for job, size, evidence in results:
                    found[self._key(sample, job.contender, job.quality)] = size
                    for index, values in evidence.items():
                        found[self._key(sample, job.contender, job.quality, self.tasks[index])] = values
                self._cache.store(found)
                bar.update(len(work[sample]))
        self._measured.update((one.name, quality) for one in contenders for quality in one.qualities)
        for failures in processes.gathered(dict(self.failures)):
            self.failures.update(failures)

    def _job(self, sample: int, contender: Contender, quality: Quality) -> Job | None:
        is_fresh = (contender.name, quality) in self._measured
        missing = [
            index
            for index, task in self._tasks_for(contender).items()
            if not (task.reusable or is_fresh)
            or self._key(sample, contender, quality, task) not in self._cache
        ]
        if missing or self._key(sample, contender, quality) not in self._cache:
            return Job(contender, quality, missing)
        return None

    def point(self, contender: Contender, quality: Quality) -> tuple[Point, dict[str, Task[Any]]]:
        """Returns what was measured at one quality, and the task that gave each score."""
        samples, values, owners = range(len(self._images)), {}, {}
        for task in self._tasks_for(contender).values():
            evidence = [self._cache[self._key(sample, contender, quality, task)] for sample in samples]
            for name in evidence[0]:
                values[name], owners[name] = [one[name] for one in evidence], task
        bpp, stored = zip(
            *(self._cache[self._key(sample, contender, quality)] for sample in samples), strict=True
        )
        point = Point(quality=quality, bpp=list(bpp), values=values, stored_bytes=sum(stored))
        if self.setting.disk_bytes:
            point.disk_bytes = compressed_on_disk(stored, self._lossless_parts)
        return point, owners

    @cached_property
    def _lossless_parts(self) -> list[Lossless]:
        keys = [content_key("lossless part", image) for image in self._images]
        samples = zip(keys, self.dataset.samples, strict=True)
        missing = {key: (sample.path,) for key, sample in samples if key not in self._cache}
        self._cache.store(dict(zip(missing, self.side_by_side(lossless_part, missing.values()), strict=True)))
        return [Lossless(*self._cache[key]) for key in keys]

    def write(self, contenders: Sequence[Contender]) -> None:
        """Adds the curves of those that were measured to the folder."""
        for contender in contenders:
            if processes.rank() or contender.name in self.failures:
                continue
            curve = self._curve(contender)
            with self._cache.locked():
                check_has_room(self._folder, self.setting)
                if renamed := add_curve(curve, self._folder):
                    tell(
                        f"{curve.codec} has changed since it was measured here: that curve is now '{renamed}'"
                    )

    def _curve(self, contender: Contender) -> Curve:
        points, owners = zip(
            *(self.point(contender, quality) for quality in contender.qualities), strict=True
        )
        labels, count = content_key(self._targets)[:16], self.setting.images
        versions = {
            name: f"{task.version}, labels {labels}" if task.labelled else task.version
            for name, task in owners[0].items()
        }
        shown = dict.fromkeys(count * (index + 1) // (EXAMPLES + 1) for index in range(EXAMPLES))
        return Curve(
            setting=self.setting.model_copy(update={"tasks": versions, "latest": list(versions)}),
            codec=contender.name,
            codec_version=self._version(contender),
            trained_through=list(contender.codec.trained_through),
            software={name: version(name) for name in ("clipcodec", "torch", "pillow")},
            ids=[sample.id for sample in self.dataset.samples],
            points=list(points),
            examples=[self._example(contender, index, points) for index in shown],
            short_side=contender.short_side,
            options=contender.codec.options if isinstance(contender.codec, LearnedCodec) else None,
        )

    def _example(self, contender: Contender, index: int, points: Sequence[Point]) -> Example:
        point = min(points, key=lambda point: abs(math.log(max(point.bpp[index], 1e-9) / EXAMPLE_BPP)))
        sample, tasks = self.dataset.samples[index], self._tasks_for(contender).values()
        key = content_key(
            "example", [self._key(index, contender, point.quality, task) for task in (None, *tasks)]
        )
        if key not in self._cache or not all(task.reusable for task in tasks):
            picture = self.dataset.image(sample, contender.short_side)
            canvas = contender.codec.round_trip(picture, point.quality).image
            decoded = as_batch([canvas])
            said = {task.name: task.show(sample, task.predict(sample, decoded)[0], canvas) for task in tasks}
            canvas.thumbnail((EXAMPLE_SIDE, EXAMPLE_SIDE))
            file = io.BytesIO()
            canvas.save(file, "webp", quality=88)
            captions = [f"{name}: {words}" for name, words in said.items() if words]
            self._cache.store(
                {key: {"picture": base64.b64encode(file.getvalue()).decode(), "captions": captions}}
            )
        return Example(id=sample.id, bpp=point.bpp[index], **self._cache[key])
