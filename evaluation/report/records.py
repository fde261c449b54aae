"""A report's figures, as typed records. Their fields are the columns of its CSV and JSON files."""

import math
from dataclasses import dataclass, replace

from ..results.curves import UNCOMPRESSED
from .comparing import comparable, compare, default_anchor, lowest_within
from .options import BEST_AVIF, ReportOptions
from .series import MeasuredSet, Series

WANTED_HALF_WIDTH = 15  # points of BD-Rate
NO_SIGNAL = "even a score of 0 is within the tolerance: check the labels and the judge"


@dataclass(frozen=True)
class Record:
    """What a figure is about."""

    set: str
    task: str
    codec: str


@dataclass(frozen=True)
class PointRecord(Record):
    """One point of a curve. `low` and `high` bound its score's 95% interval."""

    quality: int | float | None
    bpp: float
    score: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class BDRecord(Record):
    """A codec against an anchor, in percent. Where `bd_rate` is None, `reason` says why.

    `images_needed` is about how many such images would give an interval of ±15 points.
    """

    anchor: str
    held_out: bool
    bd_rate: float | None
    low: float | None
    high: float | None
    bd_score: float | None
    lowest_score: float | None
    highest_score: float | None
    reason: str | None
    interpolation: str
    published: str
    images_needed: int | None


@dataclass(frozen=True)
class ToleranceRecord(Record):
    """The lowest quality that keeps the score, if there is one. `saved` is in percent of the room on disk."""

    uncompressed: float
    quality: int | float | None = None
    bpp: float | None = None
    score: float | None = None
    bytes: int | None = None
    saved: float | None = None
    reason: str | None = None


def point_records(measured: MeasuredSet) -> list[PointRecord]:
    """Lists every point of every curve."""
    records = []
    for task, curves in measured.tasks.items():
        for codec, series in curves.items():
            band = series.intervals()
            for index, (bpp, score) in enumerate(series.points.tolist()):
                low, high = (None, None) if band is None else band[:, index].tolist()
                quality = series.qualities[index] if series.qualities else None
                score = score if math.isfinite(score) else None
                records.append(PointRecord(measured.name, task, codec, quality, bpp, score, low, high))
    return records


def bd_records(measured: MeasuredSet, asked: str, options: ReportOptions) -> list[BDRecord]:
    """Compares every codec, on every task, with the anchor that was `asked` for."""
    records = []
    for task, every in measured.tasks.items():
        # A search's few points at one size make no curve to compare.
        curves = {name: series for name, series in every.items() if not series.short_side}
        anchor = default_anchor(curves, options.bpp) if asked == BEST_AVIF else asked
        if anchor is None or anchor not in curves:
            continue
        for codec in curves:
            if codec not in (anchor, UNCOMPRESSED):
                records.append(_bd_record(measured, task, codec, anchor, options))
    return records


def _bd_record(measured: MeasuredSet, task: str, codec: str, anchor: str, options: ReportOptions) -> BDRecord:
    curves = measured.tasks[task]
    comparison = compare(curves[anchor], curves[codec], options.bpp)
    low, high = comparison.interval or (None, None)
    lowest_score, highest_score = comparison.result.overlap or (None, None)
    published = [one.figure for one in options.published if one.is_for(measured.name, task, codec)]
    return BDRecord(
        measured.name,
        task,
        codec,
        anchor,
        held_out=curves[codec].held_out and curves[anchor].held_out,
        bd_rate=comparison.result.percent,
        low=low,
        high=high,
        bd_score=comparison.result.score,
        lowest_score=lowest_score,
        highest_score=highest_score,
        reason=comparison.result.reason,
        interpolation=comparison.result.interpolation,
        published="; ".join(published),
        images_needed=_images_needed(measured.setting.images, comparison.interval),
    )


def _images_needed(images: int, interval: tuple[float, float] | None) -> int | None:
    """An interval narrows with the square root of the number of images."""
    return interval and math.ceil(images * ((interval[1] - interval[0]) / 2 / WANTED_HALF_WIDTH) ** 2)


def tolerance_records(measured: MeasuredSet, tolerance: float) -> list[ToleranceRecord]:
    """Finds each codec's lowest quality that loses at most `tolerance` points, on each task in percent."""
    records = []
    for task, curves in measured.tasks.items():
        uncompressed = curves.get(UNCOMPRESSED)
        if not uncompressed or uncompressed.in_decibels or not math.isfinite(uncompressed.points[0, 1]):
            continue
        for codec, series in curves.items():
            if codec == UNCOMPRESSED or not series.qualities or not comparable(series, uncompressed):
                continue
            record = ToleranceRecord(measured.name, task, codec, uncompressed.points[0, 1].item())
            index = lowest_within(series, uncompressed, tolerance)
            if record.uncompressed <= tolerance:
                record = replace(record, reason=NO_SIGNAL)
            elif index is not None:
                record = _at_point(record, series, index, measured.disk_bytes)
            records.append(record)
    return records


def _at_point(record: ToleranceRecord, series: Series, index: int, before: int | None) -> ToleranceRecord:
    bpp, score = series.points[index].tolist()
    after = series.disk_bytes[index]
    saved = 100 * (1 - after / before) if after and before else None
    quality, stored = series.qualities[index], series.stored_bytes[index]
    return replace(record, quality=quality, bpp=bpp, score=score, bytes=stored, saved=saved)
