"""Sharing work among the processes that `torchrun` starts. Without it, there is one."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

Item = TypeVar("Item")
Items = TypeVar("Items", bound=Sequence | Tensor)
# One process may finish its share of a sweep long before another.
PATIENCE = timedelta(days=1)


@contextmanager
def joined() -> Iterator[None]:
    """Joins the other processes for as long as the block runs. Each takes its own GPU, if there are any."""
    if not distributed.is_torchelastic_launched():
        yield
        return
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


def count() -> int:
    """Returns how many processes share the work."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """Returns this process's number, from 0."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def own_share(items: Items) -> Items:
    """Returns the items that this process works on: every `count()`-th one."""
    return items[rank() :: count()]  # pyright: ignore[reportReturnType]


def averaged(values: Tensor) -> Tensor:
    """Returns the mean of every process's `values`. Each waits here for the others."""
    if distributed.is_initialized():
        distributed.all_reduce(values)
    return values / count()


def gathered(value: Item) -> list[Item]:
    """Returns every process's value, in the order of their ranks. Each waits here for the others."""
    values = [value] * count()
    if distributed.is_initialized():
        distributed.all_gather_object(values, value)
    return values
