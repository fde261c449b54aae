"""One set's part of a report: its records, and those as tables for people."""

from collections.abc import Sequence

from ..results.curves import decides_advice
from ..statistics.bjontegaard import INTERPOLATION
from .advice import advise
from .options import ReportOptions
from .records import BDRecord, ToleranceRecord, bd_records, point_records, tolerance_records
from .series import MeasuredSet

UNDEFINED = "undefined"


class Section:
    """`tables` has each table's rows, by its heading. `plots` is filled with each task's base64 PNG."""

    def __init__(self, measured: MeasuredSet, options: ReportOptions) -> None:
        self.set = measured
        self.title = f"{measured.setting.dataset}, {measured.setting.images} images"
        self.advice = advise(measured, options.tolerance)
        self.points = point_records(measured)
        self.tolerances = tolerance_records(measured, options.tolerance)
        self.bd_rates: list[BDRecord] = []
        self.tables: dict[str, list[dict[str, str]]] = {}
        self.plots: dict[str, str] = {}
        for anchor in options.anchor:
            records = bd_records(measured, anchor, options)
            self.bd_rates += records
            if records:
                self.tables[_bd_heading(records, options)] = [_bd_row(one, options) for one in records]
        if self.tolerances:
            heading = f"Lowest quality within {options.tolerance:g} points of uncompressed"
            shown = [one for one in self.tolerances if decides_advice(one.task)] or self.tolerances
            self.tables[heading] = [_tolerance_row(one) for one in shown]


def _bd_heading(records: Sequence[BDRecord], options: ReportOptions) -> str:
    heading = "BD-Rate against " + " or ".join(sorted({record.anchor for record in records}))
    if options.bpp:
        heading += f", over its {options.bpp[0]:g} to {options.bpp[1]:g} bpp"
    return f"{heading} ({INTERPOLATION}; negative is fewer bits)"


def _bd_row(record: BDRecord, options: ReportOptions) -> dict[str, str]:
    row = {
        "Task": record.task if record.held_out else f"{record.task}, not held out",
        "Codec": record.codec,
        "Anchor": record.anchor,
        "BD-Rate": UNDEFINED,
        "95% interval": UNDEFINED,
        "BD-score": UNDEFINED,
        "Over scores": record.reason or "",
    }
    if record.bd_rate is not None:
        row["BD-Rate"] = f"{record.bd_rate:+.1f}%"
        row["Over scores"] = f"{record.lowest_score:.1f} to {record.highest_score:.1f}"
    if record.low is not None:
        row["95% interval"] = f"{record.low:+.1f}% to {record.high:+.1f}%"
    if record.bd_score is not None:
        row["BD-score"] = f"{record.bd_score:+.2f}"
    if options.published:
        row["Published"] = record.published
    return row


def _tolerance_row(record: ToleranceRecord) -> dict[str, str]:
    row = {
        "Task": record.task,
        "Codec": record.codec,
        "Quality": record.reason or "none",
        "bpp": "",
        "Score": "",
        "Uncompressed": f"{record.uncompressed:.1f}",
        "Storage saved": "",
    }
    if record.quality is not None:
        row |= {"Quality": str(record.quality), "bpp": f"{record.bpp:.3f}", "Score": f"{record.score:.1f}"}
    if record.saved is not None:
        row["Storage saved"] = f"{record.saved:.1f}%"
    return row
