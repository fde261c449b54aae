"""Racing functions and commands. Each runs in a process of its own, so that its peak memory is its own."""

import multiprocessing
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from ...common.errors import ClipcodecError
from ..text_tables import markdown

REPEATS = 5
BYTES_IN_A_UNIT = 1 if sys.platform == "darwin" else 1024  # of `ru_maxrss`
# A process inherits its parent's peak, so a small one starts each command.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""

Work = Callable[[], object]
# Python's arguments, or a picklable function that prepares some work.
Runner = Sequence[object] | Callable[[], Work]


class Lap(NamedTuple):
    """One run's time, and its peak memory in the units of `ru_maxrss`."""

    seconds: float
    peak: float

    @property
    def mebibytes(self) -> float:
        return self.peak * BYTES_IN_A_UNIT / 2**20


def laps_of(runners: Mapping[str, Runner], repeats: int = REPEATS, warm: bool = True) -> dict[str, Lap]:
    """Returns each runner's median time and highest peak.

    They take turns, in order, so that a slow spell of the machine falls on all alike.
    """
    with ExitStack() as stack:
        laps = {name: stack.enter_context(_started(runner)) for name, runner in runners.items()}
        for name, lap in laps.items():
            if warm and callable(runners[name]):
                lap()
        rounds = [[lap() for lap in laps.values()] for _ in range(min(repeats, REPEATS))]
    return {
        name: Lap(statistics.median(lap.seconds for lap in own), max(lap.peak for lap in own))
        for name, own in zip(runners, zip(*rounds, strict=True), strict=True)
    }


def race(
    title: str,
    runners: Mapping[str, Runner],
    repeats: int = REPEATS,
    warm: bool = True,
    images_a_core: float = 0,
) -> str:
    """Times the runners, and returns a table with each one's speed against the first's.

    Given the images that each core gets through in a run, it has their rate too.
    """
    laps = laps_of(runners, repeats, warm)
    rows = [
        {
            "": name,
            "time": f"{1000 * lap.seconds:,.1f} ms" if lap.seconds < 1 else f"{lap.seconds:,.2f} s",
            "speed": f"{next(iter(laps.values())).seconds / lap.seconds:.3g}×",
            "memory": f"{lap.mebibytes:,.0f} MiB",
        }
        | ({"images a second a core": f"{images_a_core / lap.seconds:,.0f}"} if images_a_core else {})
        for name, lap in laps.items()
    ]
    return f"{title}\n\n{markdown(rows)}"


@contextmanager
def _started(runner: Runner) -> Iterator[Callable[[], Lap]]:
    if not callable(runner):
        yield lambda: _command_lap(runner)
        return
    # The server imports torch once, for every process.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}.subjects"])
    with ProcessPoolExecutor(1, context) as process:
        process.submit(_prepare, runner).result()
        yield lambda: process.submit(_function_lap).result()


def _command_lap(arguments: Sequence[object]) -> Lap:
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise ClipcodecError(f"a timed command failed: {finished.stderr.strip()}")
    return Lap(*map(float, finished.stdout.split()))


_prepared: tuple[int, Work]


def _peak() -> int:
    return max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def _prepare(runner: Callable[[], Work]) -> None:
    global _prepared
    _prepared = _peak(), runner()


def _function_lap() -> Lap:
    """Its memory is what the preparation and the work have added to the imports'."""
    (before, work), began = _prepared, time.perf_counter()
    work()
    return Lap(time.perf_counter() - began, _peak() - before)
