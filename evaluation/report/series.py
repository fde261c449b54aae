"""Each curve reduced to its scores: on the whole set, and on bootstrap draws that all codecs share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...checkpoints.errors import ClipcodecError
from ...codec.files import read_table
from ..results import UNCOMPRESSED, Curve, Example, Setting, read_curves
from ..scores import score

RESAMPLES = 1000


@dataclass
class Series:
    """One codec on one task. `draws` is (draws, points, 2), of bpp and score. The first is the whole set."""

    draws: np.ndarray
    version: str | None = None
    held_out: bool = True
    qualities: Sequence[int] = ()
    stored_bytes: Sequence[int | None] = ()

    @property
    def points(self) -> np.ndarray:
        return self.draws[0]

    def intervals(self) -> np.ndarray | None:
        """Shaped (2, points)."""
        defined = self.draws[1:, :, 1][np.isfinite(self.draws[1:, :, 1]).all(1)]
        return np.percentile(defined, [2.5, 97.5], axis=0) if len(defined) else None


@dataclass
class MeasuredSet:
    """`tasks[task][codec]` is a series."""

    name: str
    setting: Setting
    tasks: dict[str, dict[str, Series]] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    examples: dict[str, dict[str, Example]] = field(default_factory=dict)

    def add(self, curve: Curve, weights: np.ndarray) -> None:
        self.versions[curve.codec] = curve.codec_version
        for example in curve.examples:
            self.examples.setdefault(example.id, {})[curve.codec] = example
        rates = [score(point.bpp, weights) for point in curve.points]
        for task, version in curve.setting.tasks.items():
            scores = [score(point.values[task], weights) for point in curve.points]
            self.tasks.setdefault(task, {})[curve.codec] = Series(
                np.transpose([rates, scores], (2, 1, 0)),
                version,
                not any(backbone in task.lower() for backbone in curve.trained_through),
                [point.quality for point in curve.points],
                [point.stored_bytes for point in curve.points],
            )

    def add_average(self, starts: Sequence[str]) -> bool:
        """Of the tasks whose names start so, if this set has them all."""
        parts = [
            next((codecs for task, codecs in self.tasks.items() if task.startswith(start)), {})
            for start in starts
        ]
        averages = {}
        for codec, first in parts[0].items():
            if all(codec in part for part in parts):
                each = [part[codec] for part in parts]
                draws, version = (
                    np.mean([one.draws for one in each], axis=0),
                    "; ".join(str(one.version) for one in each),
                )
                averages[codec] = Series(
                    draws, version, all(one.held_out for one in each), first.qualities, first.stored_bytes
                )
        if averages:
            self.tasks = {f"mean of {' and '.join(starts)}": averages} | self.tasks
        return bool(averages)


def read_sets(results: Path) -> list[MeasuredSet]:
    """The set in `results` itself, and one for each folder in it that holds curves."""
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
    weights = np.ones((1 + RESAMPLES * (images > 1), images), np.float32)
    for row in weights[1:]:
        row[:] = np.bincount(random.integers(images, size=images), minlength=images)
    return weights


def add_outside_curves(sets: Sequence[MeasuredSet], path: Path) -> None:
    """Points from a CSV with `codec`, `task`, `bpp` and `score`, and `set` where there are several."""
    points: dict[tuple[str, str, str], list[list[float]]] = {}
    for row in read_table(path, ["codec", "task", "bpp", "score"]):
        points.setdefault((row.cells.get("set", ""), row.cells["task"], row.cells["codec"]), []).append(
            [row.number("bpp"), row.number("score")]
        )
    for (name, task, codec), some in points.items():
        matches = [
            codecs
            for one in sets
            if name in ("", one.name, one.setting.dataset)
            for known, codecs in one.tasks.items()
            if known.lower().startswith(task.lower())
        ]
        if len(matches) != 1:
            raise ClipcodecError(
                f"{path}: the task '{task}' fits {len(matches)} of the measured ones, and must fit one"
            )
        if codec in matches[0] and codec != UNCOMPRESSED:
            raise ClipcodecError(
                f"{path}: '{codec}' has a measured curve already, so give this one another name"
            )
        matches[0].setdefault(codec, Series(np.array([sorted(some)])))
