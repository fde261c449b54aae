"""Every benchmark, by name."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ...common.precision import Precision
from ...common.processes import usable_threads
from ..datasets import image_folder
from .inputs import Bench
from .time_coding import benchmark_coding
from .time_effort import benchmark_effort
from .time_folders import benchmark_folders
from .time_full_size import benchmark_full_size
from .time_headlines import benchmark_headlines
from .time_keeping import benchmark_keeping
from .time_metric import benchmark_metric
from .time_sweep import benchmark_report, benchmark_sweep
from .time_training import benchmark_training

SUBJECTS = {
    "headlines": benchmark_headlines,
    "coding": benchmark_coding,
    "effort": benchmark_effort,
    "folders": benchmark_folders,
    "full-size": benchmark_full_size,
    "metric": benchmark_metric,
    "training": benchmark_training,
    "sweep": benchmark_sweep,
    "report": benchmark_report,
    "keep": benchmark_keeping,
}


def benchmark(
    photos: Path,
    subjects: Sequence[str],
    model: str,
    quality: int | None,
    device: str | None,
    precision: Precision,
) -> Iterator[str]:
    """Runs the named benchmarks, and yields each table as soon as it is measured."""
    dataset = image_folder(photos)
    for subject in subjects:
        with TemporaryDirectory() as scratch:
            bench = Bench(dataset, Path(scratch), model, quality, device, precision, usable_threads())
            yield from SUBJECTS[subject](bench)
