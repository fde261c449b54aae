"""Coding a dataset with each codec at each quality, and measuring every task on the result."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from ..checkpoints.errors import ClipcodecError
from .codecs import ImageCodec, Uncompressed
from .datasets import Dataset
from .results import Curve, Point, Setting, read_curves, write_curve
from .tasks import Task

BATCH = 8


def sweep(dataset: Dataset, codecs: Sequence[ImageCodec], tasks: Sequence[Task], folder: Path) -> None:
    """Writes a curve for each codec into `folder`, unless it is there already."""
    codecs = [Uncompressed(), *codecs]
    if len({codec.name for codec in codecs}) < len(codecs):
        raise ClipcodecError("two of the codecs have the same name")
    setting = Setting(
        dataset=dataset.name,
        protocol=dataset.protocol,
        images=len(dataset),
        digest=dataset.digest,
        tasks={task.name: task.version for task in tasks},
    )
    existing = read_curves(folder)
    if any(curve.setting != setting for curve in existing.values()):
        raise ClipcodecError(
            f"{folder} holds results for other images or tasks: choose another output folder"
        )
    for codec in codecs:
        if codec.name not in existing or existing[codec.name].codec_version != codec.version:
            write_curve(_measure(dataset, codec, tasks, setting), folder)


def _measure(dataset: Dataset, codec: ImageCodec, tasks: Sequence[Task], setting: Setting) -> Curve:
    points = [Point(quality=q, bpp=[], values={task.name: [] for task in tasks}) for q in codec.qualities]
    ids: list[str] = []
    samples = iter(tqdm(dataset, desc=codec.name, unit="image", disable=None))
    while batch := list(islice(samples, BATCH)):
        ids += [sample.id for sample in batch]
        for point in points:
            coded = [codec.round_trip(sample.image, point.quality) for sample in batch]
            point.bpp += [8 * size / (image.width * image.height) for size, image in coded]
            for task in tasks:
                point.values[task.name] += task.measure(batch, [image for _, image in coded])
    return Curve(setting=setting, codec=codec.name, codec_version=codec.version, ids=ids, points=points)
