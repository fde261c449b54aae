"""Model files: safetensors, with the sizes and any graphs in the metadata. Reading one needs no torch."""

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from ...checkpoints import find_model, shipped_name
from ...common.errors import ClipcodecError
from ..bitstream.container import IDENTITY_BYTES
from ..networks.config import NetworkConfig, ParserConfig

# A file of the first kind holds a network alone. One of the second is *exported*: it also has a parser, a
# light synthesis and graphs, whose tensors' names start as below.
PLAIN_KEY, EXPORTED_KEY = "clipcodec-model-1", "clipcodec-model-2"
PARSER, LIGHT, CONSTANTS = "parser.", "light.", "constant."
TABLES, HYPER_TABLES = f"{CONSTANTS}tables", f"{CONSTANTS}hyper_tables"
BACKBONES_KEY = "trained-through"
# The only networks that a file without that key can have been trained through.
UNRECORDED_BACKBONES = ["clip", "resnet18.a1_in1k"]
_LENGTH_BYTES = 8  # before a safetensors file's JSON header


class ModelFile:
    """A model's bytes, read once, so that its weights and its identity cannot come from two files."""

    def __init__(self, name_or_path: str | Path) -> None:
        self.path = find_model(name_or_path)
        self._data = self.path.read_bytes()
        self.damaged = ClipcodecError(f"{self.path} is damaged, or is not a clipcodec model")
        self.parser: ParserConfig | None = None
        self.light_blocks: tuple[int, ...] = ()
        self.graphs: dict[str, list] = {}
        try:
            self._metadata: dict[str, str] = _header(self._data)["__metadata__"]
            if EXPORTED_KEY in self._metadata:
                parts = json.loads(self._metadata[EXPORTED_KEY])
                self.parser = ParserConfig(**_with_tuples(parts["parser"]))
                self.light_blocks, self.graphs = tuple(parts["light_blocks"]), dict(parts["graphs"])
                sizes = parts["network"]
            else:
                sizes = json.loads(self._metadata[PLAIN_KEY])
            self.config = NetworkConfig(**_with_tuples(sizes))
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise self.damaged from error
        self.digest = hashlib.sha256(self._data).digest()

    @cached_property
    def tensors(self) -> dict[str, np.ndarray]:
        """Every tensor by name, in the type that it is stored in."""
        try:
            tensors = load(self._data)
        except (SafetensorError, KeyError, TypeError) as error:
            raise self.damaged from error
        for name, values in tensors.items():
            if not _is_finite(values):
                raise ClipcodecError(f"{self.path} is damaged: {name} holds values that are not numbers")
        return tensors

    def identities(self) -> list[bytes]:
        """Returns the identity that its new files carry, then any other that its files may have.

        Up to 0.5.0 the metadata's order was random, so a model that was saved again has files with either.
        """
        digests = [self.digest]
        if self.parser is None:
            swapped = with_metadata(self._data, dict(reversed(self._metadata.items())))
            digests.append(hashlib.sha256(swapped).digest())
        return [digest[:IDENTITY_BYTES] for digest in digests]

    def trained_through(self) -> list[str]:
        """Lists the networks whose features were ever in its objective. As judges they flatter it."""
        if BACKBONES_KEY in self._metadata:
            return json.loads(self._metadata[BACKBONES_KEY])
        return [] if shipped_name(self.digest[:IDENTITY_BYTES]) == "mse-1" else UNRECORDED_BACKBONES


def with_metadata(data: bytes, metadata: dict[str, str]) -> bytes:
    """Returns the file with the same metadata in the given order, and all else as safetensors writes it."""
    header = json.dumps(_header(data) | {"__metadata__": metadata}, separators=(",", ":")).encode()
    end = _header_end(data)
    return b"".join([data[:_LENGTH_BYTES], header.ljust(end - _LENGTH_BYTES), memoryview(data)[end:]])


def _is_finite(values: np.ndarray) -> bool:
    if values.dtype == np.float16:
        # NumPy is slow on float16, so this reads the exponent's bits.
        return bool((values.view(np.uint16) & 0x7FFF).max(initial=0) < 0x7C00)
    return bool(np.isfinite(values).all())


def _header_end(data: bytes) -> int:
    return _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")


def _header(data: bytes) -> dict[str, Any]:
    return json.loads(data[_LENGTH_BYTES : _header_end(data)])


def _with_tuples(sizes: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(size) if isinstance(size, list) else size for key, size in sizes.items()}
