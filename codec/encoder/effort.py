"""Encoder effort: gradient descent on an image's latent. The decoder does not change."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.utils.checkpoint import checkpoint

from ...common.devices import autocast
from ...metric import MEASURES, load_measure
from ...metric.measure import cosine
from ...metric.rivals.patch_cosine import FeatureSimilarity
from ...metric.through import distance, load_through
from ..engine.model_file import ModelFile
from ..engine.runtime import Maps
from ..engine.tiles import Area, even_parts, tiles
from ..engine.weights import network_of
from ..networks.checkerboard import Checkerboard
from ..networks.config import STRIDE
from ..networks.layers import blocks_in, pad_to_multiple
from ..networks.sources import CountingSource, Latents

# The networks take turns, a step each. Their late stages count most, since answers depend on those.
HELPERS, SIDE = ("efficientnet", "mobilenet"), 224
STAGE_WEIGHTS, PIXEL_WEIGHT = (0.013, 0.035, 0.105, 0.22), 3.5
# λ at qualities 0 and 100. With the weights, it leaves the rate about as it was.
LAMBDAS = 0.526, 33.88
# A user's model has no known scale, so its first distance is made worth this share of the file's bits.
WORTH_OF_A_MODEL = 0.7
PACE, MOMENTUM, LONGEST_MOVE = 0.09, 0.3, 4
MARGIN = 2  # latent positions around a window, which is most of what the synthesis looks at
LONGEST_DRAWN = 40  # latent positions a side
METHOD = f"{HELPERS} {STAGE_WEIGHTS} {WORTH_OF_A_MODEL} {PACE} {MOMENTUM}"
BACKBONES = [backbone for name in HELPERS if (backbone := MEASURES[name].backbone)]

# From pictures, (images, 3, height, width), to a distortion for each. It holds what it saw in the originals.
Look = Callable[[Tensor], Tensor]


def _windows(latent: Tensor) -> list[Area]:
    """Even parts of a latent, each about as large as the images that the measures know."""
    return even_parts(latent, lambda length: max(1, round(length * STRIDE / SIDE)))


def _helpers_look(helper: FeatureSimilarity, originals: Tensor) -> Look:
    wanted = helper.features(originals)

    def look(pictures: Tensor) -> Tensor:
        stages = zip(STAGE_WEIGHTS, wanted, helper.features(pictures), strict=True)
        return torch.stack([weight * (1 - cosine(*pair)).mean((1, 2)) for weight, *pair in stages]).sum(0)

    return look


class Refiner:
    """Moves latents so that networks see less difference in their pictures, at about the same rate.

    The networks are small helpers, or else the one model that it looks `through`.
    """

    @torch.inference_mode(False)
    def __init__(
        self, model: ModelFile, device: torch.device, dtype: torch.dtype, through: str | nn.Module | None
    ) -> None:
        self._network = network_of(model).requires_grad_(False)
        self._network.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self._device, self._dtype = device, dtype
        with torch.random.fork_rng(devices=[]):
            self._through = None if through is None else load_through(through, device)
            self._helpers: list = [load_measure(name, device) for name in HELPERS if through is None]

    @torch.inference_mode(False)
    @torch.enable_grad()
    def refine(self, start: Maps, images: np.ndarray, quality: int, steps: int) -> None:
        """Improves latents in place, each as it would alone. It draws its own random numbers.

        `start` is (images, rows, columns, channels), the analysis of uint8 `images` with channels last.
        """
        latent = torch.as_tensor(start, device=self._device).clone()
        pixels = pad_to_multiple(torch.tensor(images, device=self._device), STRIDE)
        for tile in tiles(latent):
            self._descend(tile.of(latent), tile.of(pixels, STRIDE), quality, steps)
        with torch.inference_mode():
            torch.as_tensor(start).copy_(latent)

    def _descend(self, latent: Tensor, pixels: Tensor, quality: int, steps: int) -> None:
        level = torch.full((len(latent),), float(quality), device=self._device)
        strength = LAMBDAS[0] * (LAMBDAS[1] / LAMBDAS[0]) ** (quality / 100)
        # Moves are measured in quantisation steps.
        unit = self._network.schedule.log_steps_at(level[:1]).exp()
        random, velocity = Generator(self._device).manual_seed(0), 0.0
        # The helpers take a window at a time, to bound the memory. A user's model sees all, as it will later.
        windows = _windows(latent) if self._helpers else even_parts(latent, lambda _: 1)
        looks: dict[tuple[Area, int], Look] = {}
        for step in range(steps):
            moving = latent.clone().requires_grad_()
            decoded, source = self._decoded(moving, level, random)
            pull = torch.zeros_like(decoded)
            for window in windows:
                originals = window.of(pixels, STRIDE).movedim(-1, 1) / 255
                wider, inner = window.widened(MARGIN)
                seen, turn = wider.of(decoded).detach().requires_grad_(), step % max(1, len(self._helpers))
                with autocast(self._device, self._dtype):
                    drawn = self._drawn(seen, level)
                    pictures, area = inner.of(drawn, STRIDE).movedim(-1, 1), originals[0, 0].numel()
                    if (window, turn) not in looks:
                        looks[window, turn] = self._look(turn, originals, source.bits / area / strength)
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

    def _look(self, turn: int, originals: Tensor, rate: Tensor) -> Look:
        """`rate` is each file's, as a distortion of equal cost."""
        if (model := self._through) is None:
            return _helpers_look(self._helpers[turn], originals)
        wanted, weight = model.outputs(originals), None

        def look(pictures: Tensor) -> Tensor:
            nonlocal weight
            moved = distance(wanted, model.outputs(pictures))
            if weight is None:
                weight = WORTH_OF_A_MODEL * rate / moved.detach().clamp(min=1e-9)
            return weight * moved

        return look
