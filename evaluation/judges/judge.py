"""What the task models share. Each takes uint8 RGB batches, shaped (images, 3, height, width)."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ...common.devices import autocast, choose_device, choose_dtype
from ...common.errors import ClipcodecError
from ...common.precision import Precision
from ...common.pretrained import loading

TRAINED_WITHOUT_EPSILON = tuple(
    f"{head}_resnet50_fpn" for head in ("fasterrcnn", "maskrcnn", "keypointrcnn", "retinanet")
)


class Runtime(NamedTuple):
    """The device and the number type that judges run with."""

    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str | None = None, precision: Precision = "auto") -> "Runtime":
        """Turns the user's options into a runtime."""
        chosen = choose_device(device)
        return cls(chosen, choose_dtype(precision, chosen))

    def split(self, images: Tensor, on_cpu: int) -> Sequence[Tensor]:
        """Cuts images into batches of `on_cpu`, to suit a CPU's caches, or sixteen times that for a GPU."""
        return images.split(on_cpu if self.device.type == "cpu" else 16 * on_cpu)

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Runs a block without gradients, in the runtime's type."""
        with torch.no_grad(), autocast(self.device, self.dtype):
            yield


class Model:
    """A frozen network on its device. `version` changes whenever its predictions might."""

    network: Any

    def __init__(
        self, name: str, network: nn.Module, library: str, runtime: Runtime, settings: str = ""
    ) -> None:
        self.name, self.runtime = name, runtime
        facts = f"{library} {version(library)}", f"weights {weights_digest(network)}", runtime.dtype, settings
        self.version = ", ".join(str(fact) for fact in facts if fact)
        self.network = network.eval().requires_grad_(False).to(runtime.device)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]


def weights_digest(network: nn.Module) -> str:
    """Returns a short hash of a network's weights."""
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]


def as_batch(images: Sequence[Image.Image]) -> Tensor:
    """Stacks RGB images of one size as uint8, shaped (images, 3, height, width)."""
    return torch.from_numpy(np.stack(list(map(np.asarray, images)))).permute(0, 3, 1, 2)


def short_name(name: str) -> str:
    """Returns a repository's or a file's name without what comes before it."""
    return Path(name).name


def load_whole(auto_class: Any, name: str) -> Any:
    """Loads a transformers model in float32, and refuses one whose gaps would get random weights."""
    network, report = auto_class.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    missing = sorted(key for key in report["missing_keys"] if not key.endswith("num_batches_tracked"))
    if missing:
        raise ClipcodecError(f"{name} was not trained for this task: it has no weights for {missing[0]}")
    return network


def load_torchvision(name: str, runtime: Runtime) -> tuple[Model, list[str]]:
    """Loads `ARCHITECTURE` or `ARCHITECTURE=FILE`. Returns the model, in float32, and its class names."""
    from torchvision import models

    architecture, _, file = name.partition("=")
    with loading(name):
        weights = models.get_model_weights(architecture)["DEFAULT"]
        classes = weights.meta["categories"]
        if file:
            state = torch.load(file, map_location="cpu", weights_only=True)
            state = state.get("model", state)
            options = {"aux_loss": True} if any(key.startswith("aux_") for key in state) else {}
            network = models.get_model(
                architecture, weights_backbone=None, num_classes=len(classes), **options
            )
            _load_strictly(network, state, name)
            _match_published_norms(network, architecture, state)
        else:
            network = models.get_model(architecture, weights=weights)
    label = f"{architecture} ({short_name(file)})" if file else architecture
    return Model(label, network, "torchvision", runtime._replace(dtype=torch.float32)), classes


def _match_published_norms(network: nn.Module, architecture: str, state: dict[str, Tensor]) -> None:
    """torchvision does this for these weights only when it loads them by name."""
    is_frozen = not any(key.endswith("num_batches_tracked") for key in state)
    if architecture in TRAINED_WITHOUT_EPSILON and is_frozen:
        for layer in network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                # torch refuses 0 itself.
                layer.eps = torch.finfo(torch.float32).tiny


def _load_strictly(network: nn.Module, state: dict[str, Tensor], name: str) -> None:
    missing, unexpected = network.load_state_dict(state, strict=False)
    # Published detectors freeze their batch norms, which then keep no count.
    if wrong := [key for key in missing + unexpected if not key.endswith("num_batches_tracked")]:
        raise ClipcodecError(f"{name}: the file and the architecture differ at {wrong[0]}")
