"""Any differentiable torch module as a distortion, so that effort and training can aim at it."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils._pytree import tree_leaves

from ..common.errors import ClipcodecError, first_line
from ..common.importing import import_named
from ..common.pretrained import loading
from .measure import Measure, Normalise

TIMM_PREFIXES = ("timm/", "hf-hub:", "hf_hub:", "local-dir:")
STAGES, PROBE_SIDE = 4, 224


class OutputDistance(Measure):
    """How far a module's outputs move: 0 for equal ones, and 1 − the cosine for ones of equal length.

    The module takes float RGB in [0, 1], and returns tensors with a row for each image, nested in any way.
    """

    higher_is_better = False

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def outputs(self, images: Tensor) -> list[Tensor]:
        """Returns each floating-point output as (images, positions, channels)."""
        returned = tree_leaves(self.module(images.clamp(0, 1)))
        floats = [one.float() for one in returned if isinstance(one, Tensor) and one.is_floating_point()]
        vectors = [one.movedim(1, -1) if one.ndim > 3 else one for one in floats]
        return [one.reshape(len(images), -1, one.shape[-1] if one.ndim > 1 else 1) for one in vectors]

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        return distance(self.outputs(reference), self.outputs(distorted))


def distance(wanted: list[Tensor], given: list[Tensor]) -> Tensor:
    """Returns one value an image, for two results of `OutputDistance.outputs`."""
    each = [
        ((first - second).square().sum(-1) / ((first.square() + second.square()).sum(-1) + 1e-12)).mean(1)
        for first, second in zip(wanted, given, strict=True)
    ]
    return torch.stack(each).mean(0)


def network_name(name: str) -> str:
    """Returns what a model file records of a network that it was trained through."""
    return Path(name.partition("@")[0]).name


def load_through(model: str | nn.Module, device: torch.device) -> OutputDistance:
    """Takes a module, `module:factory`, a timm name, or a Hugging Face repository with an optional `@SIDE`.

    It is moved to the device, put in eval mode and frozen.
    """
    module = _by_name(model) if isinstance(model, str) else model
    if not isinstance(module, nn.Module):
        raise ClipcodecError(f"{model!r:.60} gives a {type(module).__name__}, and not a torch module")
    measure = OutputDistance(module).to(device).eval().requires_grad_(False)
    probe = torch.full((1, 3, PROBE_SIDE, PROBE_SIDE), 0.5, device=device, requires_grad=True)
    try:
        with torch.enable_grad():
            has_gradient = any(one.requires_grad for one in measure.outputs(probe))
    except Exception as error:
        raise ClipcodecError(f"{model!r:.60} fails on a batch of RGB images: {first_line(error)}") from error
    if not has_gradient:
        raise ClipcodecError(f"{model!r:.60} returns nothing with a gradient: return its logits or features")
    return measure


def _by_name(name: str) -> Any:
    if ":" in name and not name.startswith(TIMM_PREFIXES) and not Path(name).exists():
        _, factory = import_named(name)
        return factory if isinstance(factory, nn.Module) or not callable(factory) else factory()
    with loading(name):
        if "/" in name and not name.startswith(TIMM_PREFIXES):
            return _TransformersStates(name)
        return _TimmStages(name.removeprefix("timm/"))


def _resized(images: Tensor, side: int, square: bool) -> Tensor:
    scale = side / min(images.shape[2:])
    size = [side, side] if square else [round(scale * length) for length in images.shape[2:]]
    if size == list(images.shape[2:]):
        return images
    return F.interpolate(images.float(), size, mode="bilinear", antialias=True)


class _TimmStages(nn.Module):
    """The last stages' maps and the logits, at the network's own size."""

    def __init__(self, name: str) -> None:
        import timm

        super().__init__()
        self.network: Any = timm.create_model(name, pretrained=True)
        config = self.network.pretrained_cfg
        self.normalise = Normalise(config["mean"], config["std"])
        self._size = config["input_size"][-1], bool(config.get("fixed_input_size"))
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def forward(self, images: Tensor) -> list[Tensor]:
        pixels = self.normalise(_resized(images, *self._size))
        last, stages = self.network.forward_intermediates(pixels, min(STAGES, len(self.network.feature_info)))
        logits = self.network.forward_head(last)
        # An offset that all the logits share changes no answer.
        return [*stages, logits - logits.mean(-1, keepdim=True)]


class _TransformersStates(nn.Module):
    """The last hidden states, which the heads read."""

    def __init__(self, name: str) -> None:
        from transformers import AutoImageProcessor, AutoModel

        super().__init__()
        repository, _, side = name.partition("@")
        processor: Any = AutoImageProcessor.from_pretrained(repository)
        self.network: Any = AutoModel.from_pretrained(repository, dtype=torch.float32)
        self.normalise = Normalise(processor.image_mean, processor.image_std)
        height = processor.size.get("height")
        self._size = int(side or height or processor.size.get("shortest_edge")), bool(height)

    def forward(self, images: Tensor) -> list[Tensor]:
        outputs = self.network(pixel_values=self.normalise(_resized(images, *self._size)))
        return [values for key, values in outputs.items() if key.endswith("last_hidden_state")]
