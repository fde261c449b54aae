"""A report's tables, as records with numbers and as text for people."""

import math
from typing import Any

from ..results import UNCOMPRESSED
from .comparison import comparable, compare, default_anchor, lowest_within
from .options import BEST_AVIF, ReportOptions
from .series import MeasuredSet

Record = dict[str, Any]


def point_records(measured: MeasuredSet) -> list[Record]:
    records = []
    for task, codecs in measured.tasks.items():
        for codec, series in codecs.items():
            band = series.intervals()
            for index, (bpp, score) in enumerate(series.points.tolist()):
                low, high = (None, None) if band is None else band[:, index].tolist()
                quality = series.qualities[index] if series.qualities else None
                score = score if math.isfinite(score) else None
                records.append(
                    {
                        "set": measured.name,
                        "task": task,
                        "codec": codec,
                        "quality": quality,
                        "bpp": bpp,
                        "score": score,
                        "low": low,
                        "high": high,
                    }
                )
    return records


def bd_records(measured: MeasuredSet, asked: str, options: ReportOptions) -> list[Record]:
    """Against the anchor that was `asked` for."""
    records = []
    for task, codecs in measured.tasks.items():
        anchor = default_anchor(codecs, options.bpp) if asked == BEST_AVIF else asked
        if anchor in codecs:
            for codec in (name for name in codecs if name not in (anchor, UNCOMPRESSED)):
                comparison = compare(codecs[anchor], codecs[codec], options.bpp)
                result, (low, high) = comparison.result, comparison.interval or (None, None)
                lowest_score, highest_score = result.overlap or (None, None)
                records.append(
                    {
                        "set": measured.name,
                        "task": task,
                        "codec": codec,
                        "anchor": anchor,
                        "held_out": codecs[codec].held_out and codecs[anchor].held_out,
                        "bd_rate": result.percent,
                        "low": low,
                        "high": high,
                        "bd_score": result.score,
                        "lowest_score": lowest_score,
                        "highest_score": highest_score,
                        "reason": result.reason,
                        "interpolation": result.interpolation,
                    }
                )
                if options.published:
                    records[-1]["published"] = "; ".join(
                        one.figure for one in options.published if one.is_for(measured.name, task, codec)
                    )
    return records


def bd_text(record: Record) -> dict[str, str]:
    defined = record["bd_rate"] is not None
    return {
        "Task": record["task"] + ("" if record["held_out"] else ", not held out"),
        "Codec": record["codec"],
        "Anchor": record["anchor"],
        "BD-Rate": f"{record['bd_rate']:+.1f}%" if defined else "undefined",
        "95% interval": "{low:+.1f}% to {high:+.1f}%".format(**record)
        if record["low"] is not None
        else "undefined",
        "BD-score": "undefined" if record["bd_score"] is None else f"{record['bd_score']:+.2f}",
        "Over scores": "{lowest_score:.1f} to {highest_score:.1f}".format(**record)
        if defined
        else record["reason"],
    } | ({"Published": record["published"]} if "published" in record else {})


def tolerance_records(measured: MeasuredSet, tolerance: float) -> list[Record]:
    records, current = [], measured.disk_bytes
    for task, codecs in measured.tasks.items():
        if task.endswith("(dB)") or not (uncompressed := codecs.get(UNCOMPRESSED)):
            continue
        for codec, series in codecs.items():
            if codec != UNCOMPRESSED and series.qualities and comparable(series, uncompressed):
                record = {
                    "set": measured.name,
                    "task": task,
                    "codec": codec,
                    "uncompressed": uncompressed.points[0, 1].item(),
                }
                found: Record = dict.fromkeys(("quality", "bpp", "score", "bytes", "saved", "reason"))
                if record["uncompressed"] <= tolerance:
                    found["reason"] = (
                        "even a score of 0 is within the tolerance: check the labels and the judge"
                    )
                elif (index := lowest_within(series, uncompressed, tolerance)) is not None:
                    (bpp, score), stored = series.points[index].tolist(), series.stored_bytes[index]
                    on_disk = series.disk_bytes[index]
                    saved = 100 * (1 - on_disk / current) if on_disk and current else None
                    found = {
                        "quality": series.qualities[index],
                        "bpp": bpp,
                        "score": score,
                        "bytes": stored,
                        "saved": saved,
                        "reason": None,
                    }
                if math.isfinite(record["uncompressed"]):
                    records.append(record | found)
    return records


def tolerance_text(record: Record) -> dict[str, str]:
    found = record["quality"] is not None
    return {
        "Task": record["task"],
        "Codec": record["codec"],
        "Quality": str(record["quality"]) if found else record["reason"] or "none",
        "bpp": f"{record['bpp']:.3f}" if found else "",
        "Score": f"{record['score']:.1f}" if found else "",
        "Uncompressed": f"{record['uncompressed']:.1f}",
        "Storage saved": "" if record["saved"] is None else f"{record['saved']:.1f}%",
    }
