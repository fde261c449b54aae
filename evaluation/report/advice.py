"""What to do, in plain words: the setting with the smallest files that keeps the scores."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from ..results.curves import UNCOMPRESSED, decides_advice
from .comparing import comparable, lowest_within
from .records import NO_SIGNAL
from .series import MeasuredSet, Series


@dataclass
class Advice:
    """Sentences for the user. The rest is None where no setting of ours is within the tolerance."""

    lines: list[str] = field(default_factory=list)
    quality: int | float | None = None
    short_side: int | None = None
    bytes_an_image: float | None = None
    command: str | None = None

    def __str__(self) -> str:
        return "\n".join([*self.lines, *([f"  {self.command}"] if self.command else [])])


class _Choice(NamedTuple):
    """One point of one codec, with its curve on the first task."""

    codec: str
    series: Series
    place: int

    @property
    def quality(self) -> int | float:
        return self.series.qualities[self.place]

    @property
    def bytes(self) -> int:
        return self.series.stored_bytes[self.place] or 0

    def __str__(self) -> str:
        size = f"a short side of {self.series.short_side}" if self.series.short_side else "full size"
        return f"{size} and quality {self.quality}"


def advise(measured: MeasuredSet, tolerance: float) -> Advice | None:
    """Returns advice on the last run's judges, if it measured a model that `compress` can use."""
    tasks = {name: measured.tasks[name] for name in measured.setting.latest if decides_advice(name)}
    if not tasks or not any(series.options is not None for series in next(iter(tasks.values())).values()):
        return None
    for name, curves in tasks.items():
        if not (original := curves[UNCOMPRESSED].points[0, 1]) > tolerance:
            reason = "the judge is sure of nothing in the originals" if np.isnan(original) else NO_SIGNAL
            return Advice([f"No advice on {name.removesuffix(' (%)')}: {reason}."])
    ours = _smallest(tasks, tolerance, lambda series: series.options is not None)
    avif = _smallest(tasks, tolerance, _is_avif)
    images, within = measured.setting.images, f"within {tolerance:g} points of the originals"
    if not ours:
        lines = [f"No measured setting of clipcodec reliably stays {within}."]
        if avif:
            lines.append(
                f"Use AVIF, which does: {avif.codec} at {avif}, {_kb(avif.bytes / images)} an image."
            )
        else:
            lines.append("Keep your files, raise --tolerance, or check each file with `compress --keep`.")
        return Advice(lines)
    lines = [f"To stay {within}, use {ours}: {_kb(ours.bytes / images)} an image."]
    saves_room = True
    if (before := measured.disk_bytes) and (after := ours.series.disk_bytes[ours.place]):
        saves_room = after < before
        now = _kb((measured.setting.source_bytes or 0) / images)
        lines.append(f"Your files take {now} each. On disk this is {_change(after, before)}.")
    if avif:
        best = f"at its own best, {avif}, takes {_kb(avif.bytes / images)}"
        if avif.bytes <= ours.bytes:
            lines.insert(0, f"AVIF is the better choice here: {avif.codec.partition(' at ')[0]} {best}.")
        else:
            lines.append(f"AVIF {best}, so this is {_change(ours.bytes, avif.bytes)}.")
    elif any(map(_is_avif, next(iter(tasks.values())).values())):
        lines.append("No measured setting of AVIF reliably stays within that.")
    lines += [_kept(name, measured.tasks, ours) for name in tasks]
    command = _command(measured.setting.folder, ours) if measured.setting.folder and saves_room else None
    if not saves_room:
        lines.insert(0, "Keep your files: compressing them would save no room.")
    if not measured.setting.folder:
        lines.append(f"That holds for pictures made as these were: {measured.setting.protocol}.")
    return Advice(lines, ours.quality, ours.series.short_side, ours.bytes / images, command)


def _is_avif(series: Series) -> bool:
    return series.is_conventional and ", avif" in str(series.codec_version)


def _smallest(
    tasks: Mapping[str, Mapping[str, Series]], tolerance: float, is_wanted: Callable[[Series], bool]
) -> _Choice | None:
    """Among the points that are within the tolerance on every task, as all above them on their curve are."""
    choices = []
    for codec, first in next(iter(tasks.values())).items():
        if not is_wanted(first):
            continue
        safe = set(first.qualities)
        for curves in tasks.values():
            series, original = curves.get(codec), curves[UNCOMPRESSED]
            lowest = (
                lowest_within(series, original, tolerance)
                if series and comparable(series, original)
                else None
            )
            safe &= set(series.qualities[lowest:]) if series and lowest is not None else set()
        choices += [_Choice(codec, first, first.qualities.index(quality)) for quality in safe]
    return min(choices, key=lambda choice: choice.bytes, default=None)


def _kept(task: str, tasks: Mapping[str, Mapping[str, Series]], choice: _Choice) -> str:
    series, original = tasks[task][choice.codec], tasks[task][UNCOMPRESSED]
    if (judge := task.removesuffix(" sure answers kept (%)")) != task:
        every = tasks[f"{judge} top-1 kept (%)"][choice.codec]
        return (
            f"{judge} gives the same answer on {_count(series, choice)} that it was sure of "
            f"{_interval(series, choice)}, and on {_count(every, choice)} in all."
        )
    if (judge := task.removesuffix(" outputs kept (%)")) != task:
        return f"{judge} gives the same answer on {_count(series, choice)} {_interval(series, choice)}."
    scores = series.draws[:, series.qualities.index(choice.quality), 1]
    before = original.points[0, 1]
    words = f"{task.removesuffix(' (%)')} is {scores[0]:.1f}, against {before:.1f} on the originals"
    changes = (scores - original.draws[:, 0, 1])[1:]
    if not np.isfinite(changes).any():
        return f"{words}."
    low, high = np.nanpercentile(changes, [2.5, 97.5])
    return f"{words} (95% interval of the change: {low:+.1f} to {high:+.1f})."


def _same(series: Series, choice: _Choice) -> int:
    return round(series.points[series.qualities.index(choice.quality), 1] * series.out_of / 100)


def _count(series: Series, choice: _Choice) -> str:
    return f"{_same(series, choice)} of {series.out_of}"


def _interval(series: Series, choice: _Choice) -> str:
    """Wilson's, since a bootstrap would call 20 of 20 certain."""
    low, high = binomtest(_same(series, choice), series.out_of).proportion_ci(method="wilson")
    return f"(95% interval: {low:.0%} to {high:.0%})"


def _command(folder: str, choice: _Choice) -> str:
    source = Path(folder) if Path(folder).name not in ("", "..") else Path(folder).resolve()
    name = f"./{source}" if str(source).startswith("-") else str(source)
    size = ["--short-side", str(choice.series.short_side)] if choice.series.short_side else []
    options = [*size, "--quality", str(choice.quality), *(choice.series.options or ())]
    return shlex.join(["clipcodec", "compress", name, "-o", f"{name}-small", *options])


def _kb(size: float) -> str:
    return f"{size / 1000:,.1f} kB" if size < 100_000 else f"{size / 1000:,.0f} kB"


def _change(after: float, before: float) -> str:
    share = abs(1 - after / before)
    return f"{share:.{1 if share > 0.99 else 0}%} {'less' if after <= before else 'more'}"
