"""Coding one image in several ways, and judging each decoding. Threads do this side by side."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from PIL import Image

from ..codecs import CodecError, ImageCodec, Uncompressed
from ..codecs.interface import Quality
from ..datasets import Dataset, Sample
from ..judges.judge import as_batch
from ..tasks.task import Size, Task

PIXELS_AT_ONCE = 6_000_000
MOST_REMEMBERED = 1 << 30  # bytes


class Contender(NamedTuple):
    """A codec, with the name and the qualities that it has in a sweep.

    With a `short_side`, a larger picture is shrunk before it is coded, and the judges see it small.
    """

    name: str
    codec: ImageCodec
    qualities: Sequence[Quality]
    short_side: int | None = None


class Job(NamedTuple):
    """One coding of an image, and the indices of the tasks that are to judge it."""

    contender: Contender
    quality: Quality
    tasks: Sequence[int]


class Result(NamedTuple):
    """The bits a pixel that count, the whole file's bytes, and each task's evidence, by its index."""

    job: Job
    size: tuple[float, int]
    evidence: dict[int, Any]


class _Original:
    """One sample's pictures and targets, each made only when it is needed."""

    def __init__(self, dataset: Dataset, sample: Sample, known: dict[Any, Any]) -> None:
        self._dataset, self.sample, self.known = dataset, sample, known

    def picture(self, short_side: int | None = None) -> Image.Image:
        if short_side not in self.known:
            self.known[short_side] = self._dataset.image(self.sample, short_side)
        return self.known[short_side]

    @property
    def size(self) -> Size:
        if "size" not in self.known:
            self.known["size"] = self.picture().size
        return self.known["size"]

    def target(self, task: Task[Any]) -> Any:
        if ("target", task.name) not in self.known:
            self.known["target", task.name] = task.target(self.sample, as_batch([self.picture()]))
        return self.known["target", task.name]


class Judging:
    """A set and its tasks. `failures` says, by name, why a codec was given up."""

    def __init__(self, dataset: Dataset, tasks: Sequence[Task[Any]]) -> None:
        self._dataset, self._tasks = dataset, tasks
        self.failures: dict[str, str] = {}
        self._remembered: dict[str, bytes] = {}
        self._room = 0

    def remember(self) -> None:
        """Keeps small pictures and targets from now on, since a large photo takes long to read again."""
        self._room = MOST_REMEMBERED

    def results(self, sample: Sample, jobs: Sequence[Job]) -> list[Result]:
        """Carries out one image's jobs."""
        stored = self._remembered.get(sample.id, b"")
        original = _Original(self._dataset, sample, pickle.loads(stored) if stored else {})
        by_side = defaultdict(list)
        for job in jobs:
            by_side[job.contender.short_side].append(job)
        results = [one for side, some in by_side.items() for one in self._of_one_size(original, side, some)]
        if self._room > 0:
            small = {task.name for task in self._tasks if task.takes_small}
            wanted = ("size", *filter(None, by_side), *(("target", name) for name in small))
            data = pickle.dumps({key: original.known[key] for key in wanted if key in original.known})
            self._remembered[sample.id] = data
            self._room += len(stored) - len(data)
        return results

    def _of_one_size(self, original: _Original, side: int | None, jobs: Sequence[Job]) -> Iterator[Result]:
        picture, area = original.picture(side), original.size[0] * original.size[1]
        count = max(1, PIXELS_AT_ONCE // (picture.width * picture.height))
        for start in range(0, len(jobs), count):
            decoded = []
            for job in jobs[start : start + count]:
                if job.contender.name in self.failures:
                    continue
                try:
                    counted, stored, image = job.contender.codec.round_trip(picture, job.quality)
                    decoded.append((Result(job, (8 * counted / area, stored), {}), image))
                except CodecError as error:
                    where = f"on {original.sample.id} at quality {job.quality}"
                    self.failures.setdefault(job.contender.name, f"{where}: {error}")
            for index in range(len(self._tasks)):
                if some := [pair for pair in decoded if index in pair[0].job.tasks]:
                    self._judge(original, index, some)
            yield from (result for result, _ in decoded)

    def _judge(self, original: _Original, index: int, decoded: Sequence[tuple[Result, Image.Image]]) -> None:
        task, predictions = self._tasks[index], {}
        target = original.target(task)
        for place, (result, image) in enumerate(decoded):
            is_original = isinstance(result.job.contender.codec, Uncompressed) and image.size == original.size
            if is_original and (known := task.prediction_in(target)) is not None:
                predictions[place] = known
        if rest := [place for place in range(len(decoded)) if place not in predictions]:
            images = [decoded[place][1] for place in rest]
            found = task.predict(original.sample, as_batch(images))
            if images[0].size != original.size:
                found = [task.enlarged(one, images[0].size, original.size) for one in found]
            predictions.update(zip(rest, found, strict=True))
        for place, evidence in zip(
            predictions, task.judge_all(list(predictions.values()), target), strict=True
        ):
            decoded[place][0].evidence[index] = evidence
