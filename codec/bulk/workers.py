"""A process for each core, for jobs of many images. Threads would wait for each other in Python's parts."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Generic, Self, TypeVar

from ...common.errors import ClipcodecError
from ..images.reading import allow_large_images

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")
AHEAD = 3  # items in hand for each worker
_shared: Any = None


class Workers(Generic[Shared]):
    """Each worker gets a copy of `shared`, once. With a `count` of 1, this process does the work."""

    def __init__(self, shared: Shared, count: int) -> None:
        self._shared, self._count, self._pool = shared, count, None
        if count > 1:
            # A fork would inherit the locks of this process's threads.
            self._pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, (shared,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[Shared, Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yields `work(shared, item)` for each item in order, and takes only a few items ahead."""
        if not self._pool:
            yield from (work(self._shared, item) for item in items)
            return
        started: deque[Future[Result]] = deque()
        try:
            for item in items:
                started.append(self._pool.submit(_run, work, item))
                if len(started) > AHEAD * self._count:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        except BrokenProcessPool as error:
            raise ClipcodecError(
                "a worker was killed, perhaps for lack of memory: run again, with OMP_NUM_THREADS=N for fewer"
            ) from error


def _start(shared: object) -> None:
    global _shared
    _shared = shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    allow_large_images()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Or a worker whose parent was killed would wait for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(work: Callable[[Any, Item], Result], item: Item) -> Result:
    return work(_shared, item)
