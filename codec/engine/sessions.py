"""Running a model file's graphs on ONNX Runtime."""

import ctypes
import math
import os
import sys
import threading
from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np

from ...common.errors import ClipcodecError, first_line
from ...common.processes import usable_threads
from .graphs import Graph, as_onnx
from .spreading import is_one_of_many

TELEMETRY_SWITCH = "ORT_DISABLE_TELEMETRY"
_starting = threading.Lock()
_alive: "WeakSet[Sessions]" = WeakSet()


@cache
def quiet_onnxruntime() -> ModuleType:
    """Imports it with its telemetry off. It would report to its makers, and reads the switch as it loads."""
    before = os.environ.get(TELEMETRY_SWITCH)
    os.environ[TELEMETRY_SWITCH] = "1"
    try:
        import onnxruntime
    finally:
        del os.environ[TELEMETRY_SWITCH]
        if before is not None:
            os.environ[TELEMETRY_SWITCH] = before
    # In case the caller imported it first.
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def scaled(maps: np.ndarray, factor: float, channels: int) -> tuple[int, ...]:
    """Returns the shape of a batch of maps at another scale, rounded up."""
    count, rows, columns, _ = maps.shape
    return count, math.ceil(rows * factor), math.ceil(columns * factor), channels


class GraphFile(Protocol):
    """A file of graphs with their tensors, and the error to raise if they do not run."""

    graphs: dict[str, list]
    damaged: ClipcodecError
    tensors: Any


class Sessions:
    """Each graph is prepared when it is first run, in each process that runs it."""

    def __init__(self, model: GraphFile, threads: int | None) -> None:
        self._model, self._asked = model, threads
        self.threads, self._sessions = threads or usable_threads(), {}
        _alive.add(self)

    def run(self, graph: str, inputs: Sequence[np.ndarray], *shapes: tuple[int, ...]) -> list[Any]:
        """Returns the graph's outputs, which must have these shapes."""
        key = graph, 1 if is_one_of_many() else self.threads
        try:
            session, names = self._sessions.get(key) or self._sessions.setdefault(key, self._prepared(*key))
            outputs = session.run(None, dict(zip(names, map(np.ascontiguousarray, inputs), strict=True)))
        except (MemoryError, ClipcodecError):
            raise
        # ONNX Runtime's errors share no other base.
        except Exception as error:
            if "alloc" in first_line(error):
                raise MemoryError from error
            raise self._model.damaged from error
        if tuple(output.shape for output in outputs) != shapes:
            raise self._model.damaged
        return outputs

    def _prepared(self, name: str, threads: int) -> tuple[Any, list[str]]:
        with _starting:
            runtime = quiet_onnxruntime()
        graph, options = Graph.from_json(self._model.graphs[name]), runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        # A plan would be kept for every size of image, and saves no time.
        options.enable_mem_pattern = False
        # Every graph has threads of its own, which must not spin while the next graph runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Spinning for longer gains little, and takes a core from the working thread if the machine is busy.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "20")
        session = runtime.InferenceSession(
            as_onnx(graph, self._model.tensors), options, ["CPUExecutionProvider"]
        )
        return session, [port.name for port in graph.inputs]

    def forget_after_fork(self) -> None:
        """A fork has none of its parent's threads, and freeing their sessions would wait for ever."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._sessions))
        self.threads, self._sessions = self._asked or 1, {}


def _after_fork() -> None:
    for sessions in _alive:
        sessions.forget_after_fork()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
