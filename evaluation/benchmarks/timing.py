"""Warm times."""

import statistics
import time
from collections.abc import Callable, Mapping

REPEATS = 3


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def warm_seconds(works: Mapping[str, Callable[[], object]], repeats: int = REPEATS) -> dict[str, float]:
    """Medians. The works take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [{name: seconds(work) for name, work in works.items()} for _ in range(1 + repeats)]
    return {name: statistics.median(times[name] for times in rounds[1:]) for name in works}
