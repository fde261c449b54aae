"""`clipcodec evaluate` and `report`, as one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common.precision import Precision
from ..common.toml_settings import checked
from .codecs.users import Compressor
from .report.advice import Advice
from .report.options import ReportOptions
from .report.records import BDRecord, PointRecord, ToleranceRecord
from .report.writing import write_report
from .sweep.codec_plans import CodecPlan
from .sweep.plan import measure, one_set

__all__ = ["Advice", "BDRecord", "Compressor", "PointRecord", "Results", "ToleranceRecord", "evaluate"]


@dataclass(frozen=True)
class Results:
    """The report's figures, why any codec failed, by its name, and where the page is."""

    points: Sequence[PointRecord]
    bd_rates: Sequence[BDRecord]
    tolerances: Sequence[ToleranceRecord]
    advice: Advice | None
    failures: dict[str, str]
    page: Path


def evaluate(
    images: str | Path,
    codecs: Sequence[str | Compressor | dict[str, Any]] | None = None,
    output: str | Path = "results",
    *,
    report: dict[str, Any] | None = None,
    device: str | None = None,
    precision: Precision = "auto",
    workers: int | None = None,
    **set_keys: Any,
) -> Results:
    """Measures codecs on a folder of images, and writes the results and their report into `output`.

    A codec is a name, an object, or a dict of a sweep file's keys for one. `set_keys`, such as `classifier`,
    and `report` are as in a sweep file.
    """
    options, folder = checked(ReportOptions, report or {}), Path(output)
    plans = [checked(CodecPlan, one if isinstance(one, dict) else {"codec": one}) for one in codecs or ()]
    sets = {folder: one_set(Path(images), set_keys)}
    failures = measure(plans, sets, Path(), device, precision, workers, options.tolerance)
    written = write_report(folder, options=options.without(failures))
    section = written.sections[0]
    return Results(
        section.points, section.bd_rates, section.tolerances, section.advice, failures, written.page
    )
