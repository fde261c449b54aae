"""Model files: weights in safetensors, with the network's configuration in the metadata."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ..checkpoints import find_model, shipped_name
from ..checkpoints.errors import ClipcodecError
from .bitstream.container import IDENTITY_BYTES
from .files import write_atomically
from .networks.config import NetworkConfig
from .networks.full_size.hyperprior import FactorisedPrior
from .networks.network import Network

METADATA_KEY = "clipcodec-model-1"
BACKBONES_KEY = "trained-through"
# The only networks that a file without that key can have been trained through.
UNRECORDED_BACKBONES = ["clip", "resnet18.a1_in1k"]


def save_model(network: Network, path: Path, backbones: Iterable[str] = ()) -> None:
    """In float16. A full-size network keeps float32, as it was published."""
    for module in network.modules():
        if isinstance(module, FactorisedPrior):
            module.tabulate()
    dtype = torch.float32 if network.config.full_size else torch.float16
    tensors = {name: _cast(tensor, dtype).cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {METADATA_KEY: asdict(network.config), BACKBONES_KEY: sorted(set(backbones))}
    write_atomically(path, save(tensors, {key: json.dumps(value) for key, value in metadata.items()}))


def load_model(name_or_path: str | Path) -> Network:
    path = find_model(name_or_path)
    try:
        with safe_open(path, "pt") as file:
            sizes = json.loads((file.metadata() or {})[METADATA_KEY], object_hook=_with_tuples)
            tensors = {name: _cast(file.get_tensor(name), torch.float32) for name in file.keys()}  # noqa: SIM118
        # Building draws initial weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            network = Network(NetworkConfig(**sizes))
        network.load_state_dict(tensors, assign=True)
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ClipcodecError(f"{path} is damaged, or is not a clipcodec model") from error
    return network


def _cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor.to(dtype) if tensor.is_floating_point() else tensor


def _with_tuples(sizes: dict[str, object]) -> dict[str, object]:
    return {key: tuple(size) if isinstance(size, list) else size for key, size in sizes.items()}


def trained_through(name_or_path: str | Path) -> list[str]:
    """The networks whose features were in the model's objective, at any stage. As judges they flatter it."""
    with safe_open(find_model(name_or_path), "pt") as file:
        recorded = file.metadata().get(BACKBONES_KEY)
    if recorded:
        return json.loads(recorded)
    return (
        [] if shipped_name(model_digest(name_or_path)[:IDENTITY_BYTES]) == "mse-1" else UNRECORDED_BACKBONES
    )


def model_digest(name_or_path: str | Path) -> bytes:
    return hashlib.sha256(find_model(name_or_path).read_bytes()).digest()
