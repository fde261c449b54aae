"""CUDA graphs. A step is thousands of small kernels, which a GPU runs faster than Python launches them."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

Result = TypeVar("Result")
REHEARSALS = 3


class Replayed(Generic[Result]):
    """Calls `work`, and on CUDA soon replays its kernels instead.

    `work` must read tensors that keep their place in memory, and must never wait for the GPU.
    """

    def __init__(self, work: Callable[[], Result], device: torch.device) -> None:
        self._work, self._calls = work, 0
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def __call__(self) -> Result:
        if self._stream is None:
            return self._work()
        self._calls += 1
        if self._calls <= REHEARSALS:
            torch.cuda.synchronize(self._stream.device)
            with torch.cuda.stream(self._stream):
                result = self._work()
            self._stream.synchronize()
            return result
        if self._calls == REHEARSALS + 1:
            self._graph = torch.cuda.CUDAGraph()
            # The loader's thread pins memory meanwhile, which the default mode forbids.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._result = self._work()
        self._graph.replay()
        return self._result
