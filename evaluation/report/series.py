"""Each curve reduced to its scores: on the whole set, and on bootstrap draws that all codecs share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...common.errors import ClipcodecError
from ..results.curves import BEST, DECIBEL_TASKS, SCALES, UNCOMPRESSED, Curve, Example, Setting, read_curves
from ..statistics.set_scores import score

RESAMPLES = 1000


@dataclass
class Series:
    """One codec on one task. `draws` is (draws, points, 2), of bpp and score. The first is the whole set."""

    draws: np.ndarray
    version: str | None = None
    held_out: bool = True
    qualities: Sequence[int | float] = ()
    disk_bytes: Sequence[int | None] = ()
    stored_bytes: Sequence[int | None] = ()
    codec_version: str | None = None
    in_decibels: bool = False
    is_conventional: bool = False
    short_side: int | None = None
    options: Sequence[str] | None = None
    out_of: int = 0
    """How many images or answers the score is a share of."""

    @property
    def points(self) -> np.ndarray:
        """The whole set's (bpp, score) at each quality."""
        return self.draws[0]

    def intervals(self) -> np.ndarray | None:
        """Returns the ends of each score's 95% interval, shaped (2, points), if there are draws."""
        defined = self.draws[1:, :, 1][np.isfinite(self.draws[1:, :, 1]).all(1)]
        return np.percentile(defined, [2.5, 97.5], axis=0) if len(defined) else None


@dataclass
class MeasuredSet:
    """All the curves on one set of images. `tasks[task][codec]` is a series."""

    name: str
    setting: Setting
    tasks: dict[str, dict[str, Series]] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    examples: dict[str, dict[str, Example]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    disk_bytes: int | None = None

    def add(self, curve: Curve, weights: np.ndarray) -> None:
        """Scores a codec's curve on each draw in `weights`, which is (draws, images)."""
        self.versions[curve.codec] = curve.codec_version
        # Every run writes this curve, so it tells of the last one.
        if curve.codec == UNCOMPRESSED:
            self.setting = self.setting.model_copy(
                update=curve.setting.model_dump(include={"folder", "latest"})
            )
        self.disk_bytes = self.disk_bytes or curve.setting.disk_bytes
        self.notes += [note for note in curve.setting.notes if note not in self.notes]
        for example in curve.examples:
            self.examples.setdefault(example.id, {})[curve.codec] = example
        rates = {point.quality: score(point.bpp, weights) for point in curve.points}
        for task, version in curve.setting.tasks.items():
            points = [point for point in curve.points if task in point.values]
            pairs = [(rates[point.quality], score(point.values[task], weights)) for point in points]
            first = points[0].values[task] if points else []
            self.tasks.setdefault(task, {})[curve.codec] = Series(
                np.transpose(pairs, (2, 0, 1)),
                version,
                not any(_names(task, backbone) for backbone in curve.trained_through),
                [point.quality for point in points],
                [point.disk_bytes for point in points],
                [point.stored_bytes for point in points],
                curve.codec_version,
                in_decibels=task in DECIBEL_TASKS.values(),
                is_conventional=curve.is_conventional,
                short_side=curve.short_side,
                options=curve.options,
                out_of=sum(
                    one["ratio"][1] if isinstance(one, dict) and "ratio" in one else 1 for one in first
                ),
            )

    def tasks_starting(self, start: str) -> list[str]:
        """Lists the tasks whose names start with these whole words, in any letter case."""
        pattern = re.escape(start.strip()) + r"(?![^\W_])"
        return [task for task in self.tasks if re.match(pattern, task, re.IGNORECASE)]

    def add_average(self, starts: Sequence[str]) -> bool:
        """Adds the mean of the tasks whose names start so, if this set has them all."""
        names = [self.tasks_starting(start) for start in starts]
        if not all(names):
            return False
        for start, found in zip(starts, names, strict=True):
            if len(found) > 1:
                raise ClipcodecError(
                    f"'{start}' fits both '{found[0]}' and '{found[1]}': give more of the name"
                )
        parts = [self.tasks[task] for (task,) in names]
        averages = {}
        for codec in parts[0]:
            if all(codec in part for part in parts) and (mean := _mean([part[codec] for part in parts])):
                averages[codec] = mean
        if averages:
            self.tasks = {f"mean of {' and '.join(starts)}": averages} | self.tasks
        return bool(averages)

    def add_best_over_scales(self) -> None:
        """Adds `CODEC@best` for each codec that was measured at all of `SCALES`."""
        for curves in self.tasks.values():
            for codec in list(curves):
                names = [codec, *(f"{codec}@{scale:g}" for scale in SCALES[1:])]
                if all(name in curves and curves[name].version == curves[codec].version for name in names):
                    curves[codec + BEST] = _upper_edge([curves[name] for name in names])


def _upper_edge(curves: Sequence[Series]) -> Series:
    """At each rate that any of the curves has, the highest of those that span it. Each draw has its own."""
    rates = np.sort(np.concatenate([one.draws[..., 0] for one in curves], axis=1), axis=1)
    scores = np.full(rates.shape, -np.inf)
    for one in curves:
        for draw, points in enumerate(one.draws):
            bpp, score = points[points[:, 0].argsort()].T
            spanned = np.interp(np.log(rates[draw]), np.log(bpp), score, left=-np.inf, right=-np.inf)
            scores[draw] = np.maximum(scores[draw], spanned)
    # Where a smaller picture scored higher on fewer bits, nobody would take the larger.
    draws = np.stack([rates, np.maximum.accumulate(scores, axis=1)], axis=-1)
    return replace(curves[0], draws=draws, qualities=(), codec_version=None, options=None)


def _mean(tasks: Sequence[Series]) -> Series | None:
    """Of one codec's series on several tasks, at the qualities that they all have."""
    shared = [quality for quality in tasks[0].qualities if all(quality in one.qualities for one in tasks)]
    if not shared:
        return None
    places = [[one.qualities.index(quality) for quality in shared] for one in tasks]
    return replace(
        tasks[0],
        draws=np.mean([one.draws[:, some] for one, some in zip(tasks, places, strict=True)], axis=0),
        version="; ".join(str(one.version) for one in tasks),
        in_decibels=all(one.in_decibels for one in tasks),
        held_out=all(one.held_out for one in tasks),
        qualities=shared,
        disk_bytes=[tasks[0].disk_bytes[place] for place in places[0]],
        stored_bytes=[tasks[0].stored_bytes[place] for place in places[0]],
    )


def _names(task: str, backbone: str) -> bool:
    """Whether a task's judge is this network. `resnet18` is not `seresnet18`, nor `clip` `eclipse`."""
    return bool(re.search(rf"(?<![^\W_]){re.escape(backbone)}(?![^\W_])", task, re.IGNORECASE))


def read_sets(results: Path) -> list[MeasuredSet]:
    """Reads the set in `results` itself, and one for each folder in it that holds curves."""
    sets = []
    for folder in [results, *sorted(results.glob("*/"))]:
        measured, weights = None, np.empty(0)
        for curve in read_curves(folder):
            if measured is None:
                measured = MeasuredSet("" if folder == results else folder.name, curve.setting)
                weights = _bootstrap_weights(curve.setting.images)
                sets.append(measured)
            measured.add(curve, weights)
    if not sets:
        raise ClipcodecError(f"no results in {results}: run `clipcodec evaluate` first")
    return sets


def _bootstrap_weights(images: int) -> np.ndarray:
    random = np.random.default_rng(0)
    # One image has no interval.
    draws = RESAMPLES if images > 1 else 0
    weights = np.ones((1 + draws, images), np.float32)
    for row in weights[1:]:
        row[:] = np.bincount(random.integers(images, size=images), minlength=images)
    return weights
