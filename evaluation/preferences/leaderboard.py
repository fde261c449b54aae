"""Measures against a set of preferences, whichever layout it has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ...metric import load_measure
from ..cache import Cache
from ..judges.judge import Runtime
from ..similarity.cached_scores import measure_scores
from ..text_tables import markdown
from . import opinion_sets
from .agreement import STATISTICS, Judgements
from .pcmp_layout import LABELS, read_pairs


def open_judgements(
    path: Path, voters: Sequence[str], columns: Sequence[str], lower_is_better: bool
) -> tuple[str, Judgements]:
    """Recognises a set's layout, and returns its name and its labels."""
    if (path / LABELS).exists():
        return "PCMP, held-out images", Judgements(read_pairs(path, "held-out", voters))
    if voters:
        raise ClipcodecError(f"{path} has no {LABELS}, so it has no voters to choose from")
    if path.is_file():
        return path.name, Judgements(opinion_sets.table(path, columns, lower_is_better))
    if (path / opinion_sets.TID_SCORES).exists():
        return "TID2013", Judgements(opinion_sets.tid2013(path))
    if (path / opinion_sets.LIVE_SCORES).exists():
        return f"LIVE ({', '.join(opinion_sets.live_parts(path))})", Judgements(opinion_sets.live(path))
    raise ClipcodecError(
        f"{path} is no CSV file, and has no {LABELS}, {opinion_sets.TID_SCORES} or {opinion_sets.LIVE_SCORES}"
    )


def benchmark_measures(
    judgements: Judgements, names: Sequence[str], device: str | None, precision: Precision, cache: Cache
) -> dict[str, Any]:
    """Returns each named measure's agreement with the labels."""
    results = {}
    for name in names:
        measure = load_measure(name, device, precision)
        scores = measure_scores(measure, judgements.files, Runtime.choose(device, precision), cache)
        sign = 1 if measure.higher_is_better else -1
        results[name] = judgements.agreement(
            dict(zip(judgements.files, (sign * scores).tolist(), strict=True))
        )
    return results


def as_table(results: dict[str, Any]) -> str:
    """Lays out what `benchmark_measures` returned, as Markdown."""

    def cell(statistic: str, values: Sequence[float]) -> str:
        return (
            "{:.1f}% ({:.1f} to {:.1f})" if statistic == "accuracy" else "{:.3f} ({:.3f} to {:.3f})"
        ).format(*values)

    return markdown(
        [
            {"measure": name} | {key: cell(key, result[key]) for key in STATISTICS}
            for name, result in results.items()
        ]
    )
