"""Coding a dataset with each codec at each quality, and measuring every task on the result."""

import base64
import io
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from ...common import processes
from ...common.disk_blocks import on_disk
from ...common.errors import ClipcodecError
from ..cache import Cache, content_key, file_digest
from ..codecs import ImageCodec, Uncompressed
from ..datasets import Dataset, Sample
from ..judges.judge import as_batch
from ..results.curves import Curve, Example, Point, Setting
from ..results.merging import add_curve, check_has_room
from ..tasks.task import Task
from .round_trips import Decoded, Variant, round_trips
from .storage import Lossless, compressed_on_disk, lossless_part

EXAMPLES, EXAMPLE_BPP, EXAMPLE_SIDE = 2, 0.12, 448
# Raise this when any file comes to be read as other pixels, so that its cached results are not reused.
READING_VERSION = 2


class Contender(NamedTuple):
    """A codec, with the name and the qualities that it has in a sweep."""

    name: str
    codec: ImageCodec
    qualities: Sequence[int]


def sweep(
    dataset: Dataset,
    contenders: Sequence[Contender],
    tasks: Sequence[Task[Any]],
    folder: Path,
    workers: int = 0,
) -> None:
    """Writes a curve for each codec into `folder`. Only what its cache lacks is computed."""
    contenders = [Contender(Uncompressed.name, Uncompressed(), Uncompressed.qualities), *contenders]
    for kind, names in (
        ("codecs", [one.name.lower() for one in contenders]),
        ("judges", [task.name for task in tasks]),
    ):
        if len(set(names)) < len(names):
            raise ClipcodecError(f"two of the {kind} have the same name")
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
        _tell(note)
    with closing(Cache(folder)) as cache:
        run = _Run(dataset, {one.name: one.codec for one in contenders}, tasks, cache)
        run.fill([Variant(one.name, quality) for one in contenders for quality in one.qualities], workers)
        processes.gathered(None)
        if processes.rank():
            return
        for contender in contenders:
            curve = run.curve(contender, setting)
            with cache.locked():
                check_has_room(folder, setting)
                if renamed := add_curve(curve, folder):
                    _tell(
                        f"{curve.codec} has changed since it was measured here: that curve is now '{renamed}'"
                    )


def _tell(note: str) -> None:
    if not processes.rank():
        print(f"note: {note}", file=sys.stderr)


class _Run:
    def __init__(
        self, dataset: Dataset, codecs: Mapping[str, ImageCodec], tasks: Sequence[Task[Any]], cache: Cache
    ) -> None:
        self._dataset, self._codecs, self._tasks, self._cache = dataset, codecs, tasks, cache
        self._versions = {name: codec.version for name, codec in codecs.items()}
        self._images = [self._image_key(sample) for sample in dataset.samples]
        self._targets = [sample.target_digest() for sample in dataset.samples]

    def _image_key(self, sample: Sample) -> str:
        facts = self._dataset.labels, self._dataset.protocol, sample.frame
        return content_key(file_digest(sample.path), READING_VERSION, *facts)

    def _is_known(self, sample: int, variant: Variant, task: Task[Any] | None) -> bool:
        return (task is None or task.reusable) and self._key(sample, variant, task) in self._cache

    @cached_property
    def _lossless_parts(self) -> list[Lossless]:
        keys = [content_key("lossless part", image) for image in self._images]
        samples = zip(keys, self._dataset.samples, strict=True)
        self._cache.store(
            {key: lossless_part(sample.path) for key, sample in samples if key not in self._cache}
        )
        return [Lossless(*self._cache[key]) for key in keys]

    def _key(self, sample: int, variant: Variant, task: Task[Any] | None = None) -> str:
        """Of a variant's size, or of a task's evidence on it."""
        judge = None
        if task:
            judge = task.name, task.version, self._targets[sample] if task.labelled else False
        return content_key(self._images[sample], self._versions[variant.codec], variant.quality, judge)

    def fill(self, variants: Sequence[Variant], workers: int) -> None:
        work = {}
        for sample in processes.own_share(range(len(self._images))):
            if missing := [
                variant
                for variant in variants
                if not all(self._is_known(sample, variant, task) for task in (None, *self._tasks))
            ]:
                work[sample] = missing
        total = sum(map(len, work.values()))
        with tqdm(
            desc=self._dataset.name,
            total=total,
            unit="image",
            smoothing=0.05,
            disable=None if total and not processes.rank() else True,
        ) as bar:
            for decoded in round_trips(self._dataset, self._codecs, work, workers):
                self._cache.store(self._judged(decoded))
                bar.update(len(decoded.variants))

    def _judged(self, decoded: Decoded) -> dict[str, object]:
        sample = self._dataset.samples[decoded.sample]
        results: dict[str, object] = {
            self._key(decoded.sample, variant): size
            for variant, size in zip(decoded.variants, decoded.sizes, strict=True)
        }
        for task in self._tasks:
            keys = [self._key(decoded.sample, variant, task) for variant in decoded.variants]
            known = [self._is_known(decoded.sample, variant, task) for variant in decoded.variants]
            if missing := [index for index, is_known in enumerate(known) if not is_known]:
                target = task.target(sample, decoded.original)
                evidence = task.judge_all(task.predict(sample, decoded.images[missing]), target)
                results |= zip((keys[index] for index in missing), evidence, strict=True)
        return results

    def curve(self, contender: Contender, setting: Setting) -> Curve:
        samples, points, versions = range(setting.images), [], {}
        labels = content_key(self._targets)[:16]
        for quality in contender.qualities:
            variant, values = Variant(contender.name, quality), {}
            for task in self._tasks:
                evidence = [self._cache[self._key(sample, variant, task)] for sample in samples]
                for name in evidence[0]:
                    values[name] = [one[name] for one in evidence]
                    versions[name] = f"{task.version}, labels {labels}" if task.labelled else task.version
            bpp, stored = zip(*(self._cache[self._key(sample, variant)] for sample in samples), strict=True)
            points.append(Point(quality=quality, bpp=list(bpp), values=values, stored_bytes=sum(stored)))
            if setting.disk_bytes:
                points[-1].disk_bytes = compressed_on_disk(stored, self._lossless_parts)
        shown = dict.fromkeys(setting.images * (index + 1) // (EXAMPLES + 1) for index in range(EXAMPLES))
        return Curve(
            setting=setting.model_copy(update={"tasks": versions}),
            codec=contender.name,
            codec_version=self._versions[contender.name],
            trained_through=list(contender.codec.trained_through),
            software={name: version(name) for name in ("clipcodec", "torch", "pillow")},
            ids=[sample.id for sample in self._dataset.samples],
            points=points,
            examples=[self._example(contender.name, index, points) for index in shown],
        )

    def _example(self, codec: str, index: int, points: Sequence[Point]) -> Example:
        point = min(points, key=lambda point: abs(math.log(max(point.bpp[index], 1e-9) / EXAMPLE_BPP)))
        sample = self._dataset.samples[index]
        key = content_key(
            "example",
            [self._key(index, Variant(codec, point.quality), task) for task in (None, *self._tasks)],
        )
        if key not in self._cache or not all(task.reusable for task in self._tasks):
            canvas = self._codecs[codec].round_trip(self._dataset.image(sample), point.quality).image
            decoded = as_batch([canvas])
            said = {
                task.name: task.show(sample, task.predict(sample, decoded)[0], canvas) for task in self._tasks
            }
            canvas.thumbnail((EXAMPLE_SIDE, EXAMPLE_SIDE))
            file = io.BytesIO()
            canvas.save(file, "webp", quality=88)
            captions = [f"{name}: {words}" for name, words in said.items() if words]
            self._cache.store(
                {key: {"picture": base64.b64encode(file.getvalue()).decode(), "captions": captions}}
            )
        return Example(id=sample.id, bpp=point.bpp[index], **self._cache[key])
