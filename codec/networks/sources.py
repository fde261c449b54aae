"""Where the schedule gets its quantised values. Only a source holds the true latents."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ...common import processes
from .checkerboard import Checkerboard

SMALLEST_LIKELIHOOD = 1e-9


class Latents(NamedTuple):
    """The latent y and the hyper-latent z before rounding, each (batch, rows, columns, channels)."""

    main: Tensor
    hyper: Tensor


class Gaussian(NamedTuple):
    """A value is `mean + step * symbol`, and the symbol is a rounded Gaussian of scale `exp(log_scale)`."""

    mean: Tensor
    step: Tensor
    log_scale: Tensor

    def in_steps(self, values: Tensor) -> Tensor:
        """Returns the symbols that `values` would have, before rounding."""
        return (values - self.mean) / self.step

    def likelihood(self, symbols: Tensor) -> Tensor:
        """Returns the mass of a unit bin around each symbol."""
        distance, sharpness = symbols.abs(), torch.exp(-self.log_scale) / math.sqrt(2)
        return (torch.erfc((distance - 0.5) * sharpness) - torch.erfc((distance + 0.5) * sharpness)) / 2


class Tabulated(NamedTuple):
    """A value is `mean + symbol`. Each channel has its own distribution, and a row of `counts` for it."""

    mean: Tensor
    likelihood: Callable[[Tensor], Tensor]
    counts: Tensor

    def in_steps(self, values: Tensor) -> Tensor:
        """Returns the symbols that `values` would have, before rounding."""
        return values - self.mean


# Its `mean` has the shape of the part that it predicts.
Prediction = Gaussian | Tabulated
Part = Callable[[Latents], Tensor]


class Source(Protocol):
    """Where the schedule gets symbols: from the true latents when training or encoding, or from bytes."""

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        """Returns the whole-numbered symbols of one part of the latents, shaped as `prediction.mean`."""
        ...


def _bits(symbols: Tensor, prediction: Prediction) -> Tensor:
    return -torch.log2(prediction.likelihood(symbols) + SMALLEST_LIKELIHOOD).flatten(1).sum(1)


def _batch_noise(like: Tensor) -> Tensor:
    """A process takes its share of the whole batch's noise."""
    noise = like.new_empty(len(like) * processes.count(), *like.shape[1:]).uniform_(-0.5, 0.5)
    return processes.own_share(noise)


class CountingSource:
    """Rounds, and counts each image's bits: as they are, and under noise, which has a gradient.

    With `softness` 1 the noisy values are handed on too, in place of the rounded ones.
    """

    def __init__(
        self, latents: Latents, softness: Tensor | float, noise: Callable[[Tensor], Tensor] = _batch_noise
    ) -> None:
        self.latents, self.softness, self._noise = latents, softness, noise
        self.bits = self.noisy_bits = latents.main.new_zeros(len(latents.main))

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        exact = prediction.in_steps(part(self.latents))
        rounded, noise = exact.detach().round(), self._noise(exact)
        with torch.no_grad():
            self.bits = self.bits + _bits(rounded, prediction)
        self.noisy_bits = self.noisy_bits + _bits(exact + noise, prediction)
        return exact + torch.lerp(rounded - exact.detach(), noise, self.softness)


class RoundingSource:
    """Rounds the true latents, and keeps the symbols."""

    def __init__(self, latents: Latents) -> None:
        self.latents = latents
        self._parts: list[Tensor] = []

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        self._parts.append(prediction.in_steps(part(self.latents)).round())
        return self._parts[-1]

    def joined(self, board: Checkerboard) -> Latents:
        """Returns the symbols in the latents' shapes, once the schedule has run."""
        hyper, *halves = self._parts
        return Latents(board.join(torch.cat(halves[::2], -1), torch.cat(halves[1::2], -1)), hyper)


class KnownSource(NamedTuple):
    """Hands out symbols that are already known, and lie in the latents' shapes."""

    known: Latents

    def symbols(self, part: Part, prediction: Prediction) -> Tensor:
        return part(self.known)
