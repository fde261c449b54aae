"""Encoder effort: gradient descent on an image's latent. The decoder does not change."""

import numpy as np
import torch
from torch import Generator, Tensor
from torch.utils.checkpoint import checkpoint

from ...checkpoints import FINE_MODEL, shipped_name
from ...common.devices import autocast
from ..engine.model_file import ModelFile
from ..engine.runtime import Maps
from ..engine.tiles import Area, even_parts, tiles
from ..engine.weights import network_of
from ..networks.checkerboard import Checkerboard
from ..networks.config import STRIDE
from ..networks.layers import blocks_in, pad_to_multiple
from ..networks.sources import CountingSource, Latents
from .guides import HELPERS, STAGE_WEIGHTS, WORTH_OF_A_MODEL, Guide, Look

PIXEL_WEIGHT = 3.5
# λ at a network's qualities 0 and 100. With the weights, it leaves the rate about as it was.
LAMBDAS, FINE_LAMBDAS = (0.526, 33.88), (25, 170)
PACE, MOMENTUM, LONGEST_MOVE = 0.09, 0.3, 4
MARGIN = 2  # latent positions around a window, which is most of what the synthesis looks at
LONGEST_DRAWN = 40  # latent positions a side
METHOD = f"{HELPERS} {STAGE_WEIGHTS} {WORTH_OF_A_MODEL} {PACE} {MOMENTUM} {FINE_LAMBDAS}"


class Refiner:
    """Moves a model's latents so that a guide sees less difference in the pictures, at about their rate."""

    @torch.inference_mode(False)
    def __init__(self, model: ModelFile, device: torch.device, dtype: torch.dtype) -> None:
        self._network = network_of(model).requires_grad_(False)
        self._network.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self._device, self._dtype = device, dtype
        self._lambdas = FINE_LAMBDAS if shipped_name(model.identities()[0]) == FINE_MODEL else LAMBDAS

    @torch.inference_mode(False)
    @torch.enable_grad()
    def refine(self, start: Maps, images: np.ndarray, quality: int, guide: Guide, steps: int) -> None:
        """Improves latents in place, each as it would alone. It draws its own random numbers.

        `start` is (images, rows, columns, channels), the analysis of uint8 `images` with channels last.
        """
        latent = torch.as_tensor(start, device=self._device).clone()
        pixels = pad_to_multiple(torch.tensor(images, device=self._device), STRIDE)
        for tile in tiles(latent):
            self._descend(tile.of(latent), tile.of(pixels, STRIDE), quality, guide, steps)
        with torch.inference_mode():
            torch.as_tensor(start).copy_(latent)

    def _descend(self, latent: Tensor, pixels: Tensor, quality: int, guide: Guide, steps: int) -> None:
        level = torch.full((len(latent),), float(quality), device=self._device)
        lowest, highest = self._lambdas
        strength = lowest * (highest / lowest) ** (quality / 100)
        # Moves are measured in quantisation steps.
        unit = self._network.schedule.log_steps_at(level[:1]).exp()
        random, velocity = Generator(self._device).manual_seed(0), 0.0
        windows = guide.windows(latent)
        looks: dict[tuple[Area, int], Look] = {}
        for step in range(steps):
            moving = latent.clone().requires_grad_()
            decoded, source = self._decoded(moving, level, random)
            pull = torch.zeros_like(decoded)
            for window in windows:
                originals = window.of(pixels, STRIDE).movedim(-1, 1) / 255
                wider, inner = window.widened(MARGIN)
                seen, turn = wider.of(decoded).detach().requires_grad_(), step % guide.turns
                with autocast(self._device, self._dtype):
                    drawn = self._drawn(seen, level)
                    pictures, area = inner.of(drawn, STRIDE).movedim(-1, 1), originals[0, 0].numel()
                    if (window, turn) not in looks:
                        looks[window, turn] = guide.look(turn, originals, source.bits / area / strength)
                    error = (pictures - originals).square().mean((1, 2, 3))
                    distortion = looks[window, turn](pictures) + PIXEL_WEIGHT * error
                wider.of(pull).add_(torch.autograd.grad(area * distortion.sum(), seen)[0])
            cost = source.noisy_bits.sum() + strength * (pull * decoded).sum()
            gradient = (unit * torch.autograd.grad(cost, moving)[0]).nan_to_num(0, 0, 0)
            spread = gradient.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=1e-30)
            velocity = MOMENTUM * velocity + (1 - MOMENTUM) * gradient / spread
            pace = PACE / steps**0.5 * (1 - step / steps)
            latent -= pace * unit * velocity.clamp(-LONGEST_MOVE, LONGEST_MOVE)

    def _drawn(self, latent: Tensor, quality: Tensor) -> Tensor:
        """A large picture is drawn in parts, and again for its gradient, so that one part's maps are held."""
        inputs = quality, torch.ones_like(quality)
        parts = even_parts(latent, lambda length: blocks_in(length, LONGEST_DRAWN))
        if len(parts) == 1:
            return self._network.synthesis(latent, *inputs)
        picture = latent.new_empty(len(latent), STRIDE * latent.shape[1], STRIDE * latent.shape[2], 3)
        for part in parts:
            wider, inner = part.widened(MARGIN)
            drawn = checkpoint(self._network.synthesis, wider.of(latent), *inputs, use_reentrant=False)
            part.of(picture, STRIDE).copy_(inner.of(drawn, STRIDE))
        return picture

    def _decoded(self, latent: Tensor, quality: Tensor, random: Generator) -> tuple[Tensor, CountingSource]:
        """The latent that a decoder would have, and the count of its bits."""

        def noise(like: Tensor) -> Tensor:
            return torch.empty_like(like[:1]).uniform_(-0.5, 0.5, generator=random).expand_as(like)

        with autocast(self._device, torch.float32):
            source = CountingSource(
                Latents(latent, self._network.hyper_analysis(latent, quality)), 0.0, noise
            )
            board = Checkerboard.of(latent.shape[1], latent.shape[2], self._device)
            return self._network.schedule(source, quality, board), source
