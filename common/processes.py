"""Sharing work among the processes that `torchrun` starts. Without it there is one, and no torch."""

import gc
import math
import multiprocessing
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from torch import Tensor

Item = TypeVar("Item")
Items = TypeVar("Items", bound="Sequence | Tensor")
# One process may finish its share of a sweep long before another.
PATIENCE = timedelta(days=1)
CPU_LIMIT = Path("/sys/fs/cgroup/cpu.max")
MOST_THREADS = 8  # the layers are too small to share among more


@contextmanager
def joined() -> Iterator[None]:
    """Joins the other processes for as long as the block runs. Each takes its own GPU, if there are any."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield
        return
    import torch
    from torch import distributed

    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=PATIENCE
    )
    yield
    # A process that left early could abort, and torchrun would then kill the one that is still saving.
    distributed.barrier()
    # DDP holds the group until it is collected, and the group's threads must end before Python does.
    gc.collect()
    distributed.destroy_process_group()


def _distributed() -> ModuleType | None:
    """`torch.distributed`, if this process is in a group."""
    distributed = sys.modules.get("torch.distributed")
    return distributed if distributed and distributed.is_initialized() else None


def count() -> int:
    """Returns how many processes share the work."""
    return group.get_world_size() if (group := _distributed()) else 1


def rank() -> int:
    """Returns this process's number, from 0."""
    return group.get_rank() if (group := _distributed()) else 0


def own_share(items: Items) -> Items:
    """Returns the items that this process works on: every `count()`-th one."""
    return items[rank() :: count()]  # pyright: ignore[reportReturnType]


def averaged(values: "Tensor") -> "Tensor":
    """Returns the mean of every process's `values`. Each waits here for the others."""
    if group := _distributed():
        group.all_reduce(values)
    return values / count()


def gathered(value: Item) -> list[Item]:
    """Returns every process's value, in the order of their ranks. Each waits here for the others."""
    values = [value] * count()
    if group := _distributed():
        group.all_gather_object(values, value)
    return values


def usable_threads() -> int:
    """Returns how many threads this process should share a network's layers among."""
    cores = usable_cores()
    return cores if os.environ.get("OMP_NUM_THREADS") else min(cores, MOST_THREADS)


def usable_cores() -> int:
    """Returns how many cores this process may keep busy.

    A worker takes one, since it has siblings. Any other obeys `OMP_NUM_THREADS`, which torchrun sets.
    """
    if multiprocessing.parent_process():
        return 1
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # A container's limit. joblib reads it too, but takes longer to import than a photo takes to decode.
    with suppress(OSError, ValueError):
        allowed, period = map(int, CPU_LIMIT.read_text(encoding="ascii").split())
        cores = min(cores, math.ceil(allowed / period))
    return cores
