"""Encoder effort: gradient descent on one image's latent. The decoder does not change."""

import numpy as np
import torch
from torch import Generator, Tensor

from ...common.devices import autocast
from ...metric import MEASURES, load_measure
from ...metric.clipsim.tower import SIDE
from ...metric.random_views import shifted
from ..engine.model_file import ModelFile
from ..engine.runtime import Maps
from ..engine.tiles import Area, even_parts, tiles
from ..engine.weights import network_of
from ..networks.checkerboard import Checkerboard
from ..networks.config import STRIDE
from ..networks.layers import pad_to_multiple
from ..networks.sources import CountingSource, Latents

# Each measure's weight, and λ at qualities 0 and 100. Together they leave the rate about as it was.
TERMS = {"clipsim-fast": 0.04, "efficientnet": 0.3, "mobilenet": 0.3, "psnr": 3.5}
LAMBDAS = 0.526, 33.88
BACKBONES = [backbone for name in TERMS if (backbone := MEASURES[name].backbone)]
PACE, MOMENTUM, LONGEST_MOVE = 0.07, 0.6, 4
MARGIN = 2  # latent positions around a window, which is most of what the synthesis looks at


def _windows(latent: Tensor) -> list[Area]:
    """Even parts of a latent, each about as large as the images that the measures know."""
    return even_parts(latent, lambda length: max(1, round(length * STRIDE / SIDE)))


class Refiner:
    """Moves a latent so that networks see less difference in its picture, at about the same rate."""

    @torch.inference_mode(False)
    def __init__(self, model: ModelFile, device: torch.device, dtype: torch.dtype) -> None:
        self._network = network_of(model).requires_grad_(False)
        self._network.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self._device, self._dtype = device, dtype
        precision = "float32" if dtype == torch.float32 else "bfloat16"
        with torch.random.fork_rng(devices=[]):
            self._terms = [(load_measure(name, device, precision), weight) for name, weight in TERMS.items()]

    @torch.inference_mode(False)
    @torch.enable_grad()
    def refine(self, start: Maps, image: np.ndarray, quality: int, steps: int) -> None:
        """Improves one image's latent in place, in `steps` steps. It draws its own random numbers.

        `start` is (1, rows, columns, channels), the analysis of the uint8 `image`, (1, height, width, 3).
        """
        latent = torch.as_tensor(start, device=self._device).clone()
        pixels = pad_to_multiple(torch.tensor(image, device=self._device), STRIDE)
        level = torch.tensor([float(quality)], device=self._device)
        # Moves are measured in quantisation steps.
        unit = self._network.schedule.log_steps_at(level).exp()
        random = Generator(self._device).manual_seed(0)
        for tile in tiles(latent):
            part, velocity = tile.of(latent), 0.0
            for step in range(steps):
                gradient = unit * self._gradient(part, tile.of(pixels, STRIDE), level, random)
                spread = gradient.square().mean().sqrt().clamp(min=1e-30)
                velocity = MOMENTUM * velocity + (1 - MOMENTUM) * gradient / spread
                pace = PACE / steps**0.5 * (1 - step / steps)
                part -= pace * unit * velocity.clamp(-LONGEST_MOVE, LONGEST_MOVE)
        with torch.inference_mode():
            torch.as_tensor(start).copy_(latent)

    def _gradient(self, latent: Tensor, pixels: Tensor, quality: Tensor, random: Generator) -> Tensor:
        """Of R + λ·D, summed over the pixels. The measures take a window at a time, to bound the memory."""

        def noise(like: Tensor) -> Tensor:
            return torch.empty_like(like).uniform_(-0.5, 0.5, generator=random)

        latent, (_, rows, columns, _) = latent.clone().requires_grad_(), latent.shape
        with autocast(self._device, torch.float32):
            source = CountingSource(
                Latents(latent, self._network.hyper_analysis(latent, quality)), 0.0, noise
            )
            decoded = self._network.schedule(source, quality, Checkerboard.of(rows, columns, self._device))
        pull = torch.zeros_like(decoded)
        for window in _windows(latent):
            wider, inner = window.widened(MARGIN)
            seen = wider.of(decoded).detach().requires_grad_()
            with autocast(self._device, self._dtype):
                picture = inner.of(self._network.synthesis(seen, quality, torch.ones_like(quality)), STRIDE)
                distortion = self._distortion(window.of(pixels, STRIDE) / 255, picture, random)
            wider.of(pull).add_(torch.autograd.grad(distortion * picture[..., 0].numel(), seen)[0])
        strength = LAMBDAS[0] * (LAMBDAS[1] / LAMBDAS[0]) ** (quality / 100)
        return torch.autograd.grad(source.noisy_bits + strength * (pull * decoded).sum(), latent)[0]

    def _distortion(self, original: Tensor, picture: Tensor, random: Generator) -> Tensor:
        pair = original.permute(0, 3, 1, 2), picture.permute(0, 3, 1, 2)
        values = [
            weight * measure.distortion(*shifted(*pair, random=random)) for measure, weight in self._terms
        ]
        return torch.stack(values).sum()
