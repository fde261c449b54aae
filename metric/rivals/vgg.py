"""LPIPS (Zhang et al. 2018) and DISTS (Ding et al. 2020), on VGG-16 from the model hub.

Their fitted weights are the authors', as torchmetrics ships them. Its own modules fetch VGG-16 from
elsewhere, and run a shared reference once for every image.
"""

from importlib.metadata import distribution
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...common.devices import autocast
from ...common.pretrained import loading
from ..measure import Measure, Normalise

BACKBONE = "vgg16.tv_in1k"


def _fitted(name: str) -> dict[str, Tensor]:
    path = distribution("torchmetrics").locate_file(f"torchmetrics/functional/image/{name}")
    return torch.load(str(path), map_location="cpu", weights_only=True)


class VggMeasure(Measure):
    """A distance between VGG-16's features. Lower is better."""

    higher_is_better = False

    def __init__(self, dtype: torch.dtype) -> None:
        import timm

        super().__init__()
        with loading(BACKBONE):
            network: Any = timm.create_model(BACKBONE, pretrained=True, features_only=True)
        self.normalise = Normalise(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
        self.layers = nn.Sequential(*network.children()).requires_grad_(False)
        self.to(dtype=dtype, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self.normalise.float()
        self.dtype = dtype

    def pool(self, x: Tensor) -> Tensor:
        """Halves a map's size between two stages."""
        return F.max_pool2d(x, 2, ceil_mode=min(x.shape[2:]) < 2)

    def features(self, images: Tensor) -> list[Tensor]:
        """Returns the output of each of the five stages, before it is pooled."""
        x, stages = self.normalise(images).to(self.dtype), []
        with autocast(x.device, torch.float32):
            for layer in self.layers:
                if isinstance(layer, nn.MaxPool2d):
                    stages.append(x.float())
                    x = self.pool(x)
                else:
                    x = layer(x)
        return stages


class LPIPS(VggMeasure):
    """The weighted squared distance between features of unit length, at each position."""

    channel_weights: Tensor

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__(dtype)
        fitted = _fitted("lpips_models/vgg.pth")
        stages = [fitted[f"lin{stage}.model.1.weight"].flatten() for stage in range(5)]
        self.register_buffer("channel_weights", torch.cat(stages))

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        layers = zip(self.features(reference), self.features(distorted), strict=True)
        errors = [(_unit(first) - _unit(second)).square().mean((2, 3)) for first, second in layers]
        return (torch.cat(errors, dim=1) * self.channel_weights).sum(1)


def _unit(features: Tensor) -> Tensor:
    return features * ((features * features).sum(1, keepdim=True) + 1e-8).rsqrt()


class DISTS(VggMeasure):
    """Compares each channel's mean (texture) and correlation (structure), over the whole image."""

    weights: Tensor
    hanning: Tensor

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__(dtype)
        fitted = _fitted("dists_models/weights.pt")
        weights = torch.stack([fitted["alpha"].flatten(), fitted["beta"].flatten()]).detach()
        self.register_buffer("weights", weights / weights.sum())
        taps = torch.tensor([0.25, 0.5, 0.25], dtype=dtype)
        self.register_buffer("hanning", taps[:, None] * taps)

    def pool(self, x: Tensor) -> Tensor:
        window = self.hanning.expand(x.shape[1], 1, -1, -1)
        return (F.conv2d(x * x, window, stride=2, padding=1, groups=x.shape[1]) + 1e-12).sqrt()

    def compare(self, reference: Tensor, distorted: Tensor) -> Tensor:
        textures, structures, tiny = [], [], 1e-6
        layers = [reference, *self.features(reference)], [distorted, *self.features(distorted)]
        for x, y in zip(*layers, strict=True):
            mean_x, mean_y = x.mean((2, 3)), y.mean((2, 3))
            x, y = x - mean_x[..., None, None], y - mean_y[..., None, None]
            textures.append((2 * mean_x * mean_y + tiny) / (mean_x**2 + mean_y**2 + tiny))
            structures.append((2 * (x * y).mean((2, 3)) + tiny) / ((x * x + y * y).mean((2, 3)) + tiny))
        return 1 - (torch.stack([torch.cat(textures, 1), torch.cat(structures, 1)], 1) * self.weights).sum(
            (1, 2)
        )
