"""Sharing the parts of a large image among threads, so that each part stays in one core's cache."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_this_thread = threading.local()


def spread(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Returns the result of `work` on each item. A few items go one by one, and each may use every thread."""
    if threads == 1 or len(items) < 2 * threads:
        return list(map(work, items))
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_this_thread, "is_one_of_many", True))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def is_one_of_many() -> bool:
    """Tells whether `spread` started this thread, so that the other cores are taken."""
    return hasattr(_this_thread, "is_one_of_many")
