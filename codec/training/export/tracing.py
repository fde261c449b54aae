"""Turning a function of torch modules into one of a model file's graphs."""

import hashlib
import logging
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnxscript  # noqa: F401  torch's exporter needs it, which should not come out only once a run is over
import torch
from torch import Tensor, nn
from torch.export import Dim

from ...engine.graphs import OPERATORS, OPSET, Graph, Node, Port
from ...engine.model_file import CONSTANTS


class _Function(nn.Module):
    def __init__(self, module: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, inputs: list[Tensor]) -> Any:
        return self.function(self.module, *inputs)


def traced(
    module: nn.Module, function: Callable[..., Any], examples: Mapping[str, Tensor]
) -> tuple[Graph, dict[str, np.ndarray]]:
    """Returns the graph of `function(module, *inputs)` for inputs of any size, and its constants by name."""
    # A map has a fixed number of channels, which are its fourth axis.
    any_size = [dict.fromkeys(range(min(example.ndim, 3)), Dim.AUTO) for example in examples.values()]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # With gradients on, the modules change nothing in place.
    with warnings.catch_warnings(action="ignore"), torch.enable_grad():
        program = torch.onnx.export(
            _Function(module, function).eval().requires_grad_(False),
            (list(examples.values()),),
            input_names=list(examples),
            dynamic_shapes=(any_size,),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    graph, constants = program.model.graph, {}
    names: dict[Any, str] = {None: "", **dict(zip(graph.inputs, examples, strict=True))}

    def name(value: Any) -> str:
        if value not in names and value.const_value is not None:
            array = _stored(value.const_value.numpy())
            names[value] = constant_name(array)
            constants[names[value]] = array
        return names.setdefault(value, str(len(names)))

    def port(value: Any) -> Port:
        shape = [length if isinstance(length, int) else None for length in value.shape]
        return Port(name(value), value.dtype.numpy().name, shape)

    nodes = []
    for node in graph:
        assert node.op_type in OPERATORS, node.op_type
        attributes = {key: attribute.value for key, attribute in node.attributes.items()}
        nodes.append(
            Node(node.op_type, list(map(name, node.inputs)), list(map(name, node.outputs)), attributes)
        )
    return Graph(list(map(port, graph.inputs)), list(map(port, graph.outputs)), nodes), constants


def constant_name(array: np.ndarray) -> str:
    """Names an array by its contents, so that the file holds it once."""
    return (
        CONSTANTS + hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:12]
    )


def _stored(array: np.ndarray) -> np.ndarray:
    """In float16, where that loses nothing."""
    array = np.array(array, order="C")
    if array.dtype == np.float32 and np.abs(array).max(initial=0) < 2**15:
        halved = array.astype(np.float16)
        return halved if np.array_equal(halved, array) else array
    return array
