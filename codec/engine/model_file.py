"""Model files: weights in safetensors, with the network's configuration in the metadata."""

import hashlib
import json
import threading
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.modules.module import register_module_parameter_registration_hook

from ...checkpoints import find_model, shipped_name
from ...common.atomic_writes import write_atomically
from ...common.errors import ClipcodecError
from ..bitstream.container import IDENTITY_BYTES
from ..networks.config import NetworkConfig
from ..networks.full_size.hyperprior import FactorisedPrior
from ..networks.network import Network

METADATA_KEY = "clipcodec-model-1"
BACKBONES_KEY = "trained-through"
# The only networks that a file without that key can have been trained through.
UNRECORDED_BACKBONES = ["clip", "resnet18.a1_in1k"]
_LENGTH_BYTES = 8  # before a safetensors file's JSON header


class ModelFile:
    """A model's bytes, read once, so that its weights and its identity cannot come from two files."""

    def __init__(self, name_or_path: str | Path) -> None:
        self._path = find_model(name_or_path)
        self._data = self._path.read_bytes()
        self._damaged = ClipcodecError(f"{self._path} is damaged, or is not a clipcodec model")
        try:
            self._metadata: dict[str, str] = _header(self._data)["__metadata__"]
            self._sizes = json.loads(self._metadata[METADATA_KEY], object_hook=_with_tuples)
        except (KeyError, TypeError, ValueError) as error:
            raise self._damaged from error
        self.digest = hashlib.sha256(self._data).digest()

    def identities(self) -> list[bytes]:
        """Returns the identity that its new files carry, and the one with its metadata in the other order.

        Up to 0.5.0 that order was random, so a model that was saved again has files with either.
        """
        swapped = _with_metadata(self._data, dict(reversed(self._metadata.items())))
        return [digest[:IDENTITY_BYTES] for digest in (self.digest, hashlib.sha256(swapped).digest())]

    def trained_through(self) -> list[str]:
        """Lists the networks whose features were ever in its objective. As judges they flatter it."""
        if BACKBONES_KEY in self._metadata:
            return json.loads(self._metadata[BACKBONES_KEY])
        return [] if shipped_name(self.digest[:IDENTITY_BYTES]) == "mse-1" else UNRECORDED_BACKBONES

    def network(self) -> Network:
        """Builds the network, in float32 on the CPU."""
        try:
            tensors = {name: _cast(tensor, torch.float32) for name, tensor in load(self._data).items()}
            network = _network_within(NetworkConfig(**self._sizes), list(tensors.values()))
            network.load_state_dict(tensors, assign=True)
        except (SafetensorError, LookupError, TypeError, ValueError, ArithmeticError, RuntimeError) as error:
            raise self._damaged from error
        for name, tensor in tensors.items():
            if not tensor.sum().isfinite():
                raise ClipcodecError(f"{self._path} is damaged: {name} holds values that are not numbers")
        return network


def load_model(name_or_path: str | Path) -> Network:
    """Builds the network in a model file, in float32 on the CPU."""
    return ModelFile(name_or_path).network()


def save_model(network: Network, path: Path, backbones: Iterable[str] = ()) -> None:
    """Writes a model file, which is the same for the same weights.

    Weights are float16, or float32 for a full-size network. `backbones` are the networks that it was trained
    through.
    """
    for module in network.modules():
        if isinstance(module, FactorisedPrior):
            module.tabulate()
    dtype = torch.float32 if network.config.full_size else torch.float16
    tensors = {name: _cast(tensor, dtype).cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {
        METADATA_KEY: json.dumps(asdict(network.config)),
        BACKBONES_KEY: json.dumps(sorted(set(backbones))),
    }
    # safetensors writes the metadata in a random order.
    write_atomically(path, _with_metadata(save(tensors, metadata), metadata))


def _network_within(config: NetworkConfig, tensors: list[Tensor]) -> Network:
    """Builds the network, and stops as soon as it has more weights than `tensors` could fill."""
    values_left, tensors_left, thread = sum(map(Tensor.numel, tensors)), len(tensors), threading.get_ident()

    def count(_module: object, _name: str, weight: Tensor) -> None:
        nonlocal values_left, tensors_left
        # The hook is global, and another thread may be building something else.
        if threading.get_ident() == thread:
            values_left, tensors_left = values_left - weight.numel(), tensors_left - 1
            if min(values_left, tensors_left) < 0:
                raise ValueError("the sizes need more weights than the file has")

    # A layer is counted before its memory is touched, but a few vectors are filled first.
    if config.largest_size > values_left:
        raise ValueError("a size is larger than the file")
    # Building draws initial weights, which must not disturb the caller's random numbers.
    with register_module_parameter_registration_hook(count), torch.random.fork_rng(devices=[]):
        return Network(config)


def _header_end(data: bytes) -> int:
    return _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")


def _header(data: bytes) -> dict[str, Any]:
    return json.loads(data[_LENGTH_BYTES : _header_end(data)])


def _with_metadata(data: bytes, metadata: dict[str, str]) -> bytes:
    """The file with the same metadata in the given order, and all else as safetensors writes it."""
    header = json.dumps(_header(data) | {"__metadata__": metadata}, separators=(",", ":")).encode()
    end = _header_end(data)
    return b"".join([data[:_LENGTH_BYTES], header.ljust(end - _LENGTH_BYTES), memoryview(data)[end:]])


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype) if tensor.is_floating_point() else tensor


def _with_tuples(sizes: dict[str, object]) -> dict[str, object]:
    return {key: tuple(size) if isinstance(size, list) else size for key, size in sizes.items()}
