"""A model file's graphs: lists of arithmetic, in a form that cannot name a file, a library or a loop.

They are put into ONNX's encoding here, since importing the `onnx` package takes longer than decoding does.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

OPSET, IR_VERSION = 18, 9
RUNTIME_DOMAIN = "com.microsoft"
_STANDARD = """
Abs Add Cast Clip Concat Conv Div Equal Exp Expand Gather Gemm Identity Less Log MatMul Max Min Mod Mul Neg
Pad QuantizeLinear Range ReduceSum Relu Reshape Round Shape Slice Softmax Split Squeeze Sub Tanh Transpose
Unsqueeze Where
"""
# ONNX Runtime's own QLinearConv keeps channels last.
_OF_THE_RUNTIME = "MatMulIntegerToFloat QLinearAdd QLinearConv QLinearMul"
# Each allowed operator's domain.
OPERATORS: dict[str, str] = dict.fromkeys(_STANDARD.split(), "")
OPERATORS |= dict.fromkeys(_OF_THE_RUNTIME.split(), RUNTIME_DOMAIN)
TYPE_CODES = {"float32": 1, "uint8": 2, "int8": 3, "int16": 5, "int32": 6, "int64": 7, "bool": 9}

Attribute = int | float | str | list[int]


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Attribute]


class Port(NamedTuple):
    """An input or an output. An axis of the shape is a number, or None where any length will do."""

    name: str
    type: str
    shape: list[int | None]


class Graph(NamedTuple):
    """A node's input that is neither a port nor an earlier output is a tensor of the model file."""

    inputs: list[Port]
    outputs: list[Port]
    nodes: list[Node]

    @classmethod
    def from_json(cls, fields: list) -> "Graph":
        inputs, outputs, nodes = fields
        return cls([Port(*x) for x in inputs], [Port(*x) for x in outputs], [Node(*x) for x in nodes])


def as_onnx(graph: Graph, tensors: Mapping[str, np.ndarray]) -> bytes:
    """Returns a whole ONNX model. The numbers are the fields' in onnx.proto."""
    constants = dict.fromkeys(name for node in graph.nodes for name in node.inputs if name in tensors)
    body = [
        *(_field(1, _node(node)) for node in graph.nodes),
        _field(2, "clipcodec"),
        *(_field(5, _tensor(name, tensors[name])) for name in constants),
        *(_field(11, _port(port)) for port in graph.inputs),
        *(_field(12, _port(port)) for port in graph.outputs),
    ]
    opsets = (
        _field(1, domain) + _field(2, version) for domain, version in (("", OPSET), (RUNTIME_DOMAIN, 1))
    )
    return _field(1, IR_VERSION) + _field(7, b"".join(body)) + _fields(8, list(opsets))


def _node(node: Node) -> bytes:
    attributes = [_field(1, name) + _attribute(value) for name, value in node.attributes.items()]
    operator = _field(4, node.operator) + _field(7, OPERATORS[node.operator])
    return _fields(1, node.inputs) + _fields(2, node.outputs) + operator + _fields(5, attributes)


def _attribute(value: Attribute) -> bytes:
    """Its type, and its value."""
    if isinstance(value, float):
        return _field(20, 1) + _field(2, value)
    if isinstance(value, int):
        return _field(20, 2) + _field(3, value)
    if isinstance(value, str):
        return _field(20, 3) + _field(4, value)
    return _field(20, 7) + _fields(8, [int(each) for each in value])


def _tensor(name: str, values: np.ndarray) -> bytes:
    values = values.astype(np.float32) if values.dtype == np.float16 else values
    shape, kind = _fields(1, list(values.shape)), _field(2, TYPE_CODES[values.dtype.name])
    return shape + kind + _field(8, name) + _field(9, values.tobytes())


def _port(port: Port) -> bytes:
    shape = _fields(1, [b"" if length is None else _field(1, int(length)) for length in port.shape])
    return _field(1, port.name) + _field(2, _field(1, _field(1, TYPE_CODES[port.type]) + _field(2, shape)))


def _fields(number: int, values: list) -> bytes:
    return b"".join([_field(number, value) for value in values])


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
