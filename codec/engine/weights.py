"""From a model file to torch modules, and back."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from ...common.atomic_writes import write_atomically
from ..networks.compact import Synthesis
from ..networks.config import NetworkConfig
from ..networks.full_size.hyperprior import FactorisedPrior
from ..networks.network import Network
from ..networks.parser import Parser
from .graphs import Graph
from .model_file import (
    BACKBONES_KEY,
    CONSTANTS,
    EXPORTED_KEY,
    LIGHT,
    PARSER,
    PLAIN_KEY,
    ModelFile,
    with_metadata,
)

Module = TypeVar("Module", bound=nn.Module)


class Exported(NamedTuple):
    """What an exported model holds beside its network."""

    parser: Parser
    light: Synthesis | None
    graphs: Mapping[str, Graph]
    constants: Mapping[str, np.ndarray]


def network_of(model: ModelFile) -> Network:
    """Builds the network, in float32 on the CPU."""
    return _filled(model, "", lambda: Network(model.config))


def parser_of(model: ModelFile) -> Parser:
    """Builds an exported model's parser."""
    config = model.parser
    assert config is not None
    return _filled(model, PARSER, lambda: Parser(model.config, config)).eval()


def light_of(model: ModelFile) -> Synthesis:
    """Builds an exported model's light synthesis."""
    config = model.config
    return _filled(model, LIGHT, lambda: light_synthesis(config, model.light_blocks))


def light_synthesis(config: NetworkConfig, blocks: tuple[int, ...]) -> Synthesis:
    """Builds a network's synthesis with only so many blocks in each stage, untrained."""
    return Synthesis(replace(config, synthesis_blocks=blocks, finish_blocks=0, two_decodings=False))


def load_model(name_or_path: str | Path) -> Network:
    """Builds the network in a model file, in float32 on the CPU."""
    return network_of(ModelFile(name_or_path))


def save_model(
    network: Network, path: Path, backbones: Iterable[str] = (), exported: Exported | None = None
) -> None:
    """Writes a model file, which is the same for the same weights.

    Weights are float16, or float32 for a full-size network. `backbones` are the networks that it was trained
    through.
    """
    for module in network.modules():
        if isinstance(module, FactorisedPrior):
            module.tabulate()
    tensors = _arrays(network, "", torch.float32 if network.config.full_size else torch.float16)
    metadata = {PLAIN_KEY: json.dumps(asdict(network.config))}
    if exported:
        tensors |= {**_arrays(exported.parser, PARSER, torch.float16), **exported.constants}
        light_blocks = []
        if exported.light:
            tensors |= _arrays(exported.light, LIGHT, torch.float16)
            light_blocks = [len(stage.blocks) for stage in reversed(exported.light.stages)]  # pyright: ignore[reportArgumentType]
        parts = {
            "network": asdict(network.config),
            "parser": asdict(exported.parser.config),
            "light_blocks": light_blocks,
            "graphs": exported.graphs,
        }
        metadata = {EXPORTED_KEY: json.dumps(parts, separators=(",", ":"))}
    metadata[BACKBONES_KEY] = json.dumps(sorted(set(backbones)))
    # safetensors writes the metadata in a random order.
    write_atomically(path, with_metadata(save(tensors, metadata), metadata))


def _arrays(module: nn.Module, prefix: str, dtype: torch.dtype) -> dict[str, np.ndarray]:
    state = module.state_dict(prefix=prefix)
    return {name: _cast(tensor, dtype).cpu().contiguous().numpy() for name, tensor in state.items()}


def _filled(model: ModelFile, prefix: str, build: Callable[[], Module]) -> Module:
    """Builds a module, with the file's tensors whose names have this prefix. The network's have none."""
    tensors = {
        name.removeprefix(prefix): _cast(torch.tensor(values), torch.float32)
        for name, values in model.tensors.items()
        if (name.startswith(prefix) if prefix else not name.startswith((PARSER, LIGHT, CONSTANTS)))
    }
    try:
        module = _built_within(build, model.config.largest_size, list(tensors.values()))
        module.load_state_dict(tensors, assign=True)
    except (LookupError, TypeError, ValueError, ArithmeticError, RuntimeError) as error:
        raise model.damaged from error
    return module


def _built_within(build: Callable[[], Module], largest_size: int, tensors: list[Tensor]) -> Module:
    """Builds a module, and stops as soon as it has more weights than `tensors` could fill."""
    values_left, tensors_left, thread = sum(map(Tensor.numel, tensors)), len(tensors), threading.get_ident()

    def count(_module: object, _name: str, weight: Tensor) -> None:
        nonlocal values_left, tensors_left
        # The hook is global, and another thread may be building something else.
        if threading.get_ident() == thread:
            values_left, tensors_left = values_left - weight.numel(), tensors_left - 1
            if min(values_left, tensors_left) < 0:
                raise ValueError("the sizes need more weights than the file has")

    # A layer is counted before its memory is touched, but a few vectors are filled first.
    if largest_size > values_left:
        raise ValueError("a size is larger than the file")
    # Building draws initial weights, which must not disturb the caller's random numbers.
    with register_module_parameter_registration_hook(count), torch.random.fork_rng(devices=[]):
        return build()


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype) if tensor.is_floating_point() else tensor
